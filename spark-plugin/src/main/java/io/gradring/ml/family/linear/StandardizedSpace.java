package io.gradring.ml.family.linear;

import io.gradring.ml.rows.ColumnMoments;
import java.util.Arrays;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;

/**
 * The space that the solver works in: a row of {@code width} coefficients for each column, as if
 * that had unit deviation and, with an intercept, no mean; then the intercepts. The rows themselves
 * are never scaled or centred, so sparse ones stay sparse.
 */
final class StandardizedSpace {
  final int width;
  final boolean intercept;

  /** The standard deviations of the solver's columns. */
  final double[] deviations;

  final double[] centres;

  /** What the label is divided by. */
  final double labelScale;

  private final int featureCount;

  /** The feature of each column that varies, if the others were left out. */
  private final int[] features;

  StandardizedSpace(
      ColumnMoments moments,
      boolean ofSample,
      int width,
      boolean intercept,
      double labelScale,
      int[] features) {
    this.width = width;
    this.intercept = intercept;
    this.labelScale = labelScale;
    this.featureCount = moments.means().length;
    this.features = features;
    // One more column takes the entries of all that were left out.
    int columns = Math.min(features.length + 1, featureCount);
    this.deviations = new double[columns];
    this.centres = new double[columns];
    for (int column = 0; column < features.length; column++) {
      deviations[column] = moments.deviation(features[column], ofSample);
      centres[column] = intercept ? moments.means()[features[column]] : 0;
    }
  }

  private StandardizedSpace(StandardizedSpace centred) {
    this.width = centred.width;
    this.intercept = centred.intercept;
    this.labelScale = centred.labelScale;
    this.featureCount = centred.featureCount;
    this.features = centred.features;
    this.deviations = centred.deviations;
    this.centres = new double[deviations.length];
  }

  /**
   * Bounds on the intercepts need this space: centring would make them depend on the coefficients.
   */
  StandardizedSpace uncentred() {
    return new StandardizedSpace(this);
  }

  static int[] allFeatures(ColumnMoments moments) {
    return IntStream.range(0, moments.means().length).toArray();
  }

  int columns() {
    return deviations.length;
  }

  int coefficients() {
    return columns() * width;
  }

  int length() {
    return coefficients() + width;
  }

  /** What turns the solver's element into one of the model for centred rows; 0 holds it at 0. */
  double scale(int element) {
    if (element >= coefficients()) {
      return intercept ? labelScale : 0;
    }
    double deviation = deviations[element / width];
    return deviation == 0 ? 0 : labelScale / deviation;
  }

  /**
   * An element's bound, given the model's by row and feature. Finite intercepts must be uncentred.
   */
  double boundOf(int element, ToDoubleBiFunction<Integer, Integer> bound) {
    if (scale(element) == 0) {
      return 0;
    }
    int feature = element < coefficients() ? features[element / width] : Bounds.INTERCEPT;
    return bound.applyAsDouble(element % width, feature) / scale(element);
  }

  /** The nearest model within the bounds. As in MLlib, they do not bind a constant feature. */
  LinearModel clamp(LinearModel model, Bounds bounds) {
    double[] coefficients = Arrays.copyOf(model.coefficients(), featureCount * width);
    double[] intercepts = new double[width];
    for (int k = 0; k < width; k++) {
      intercepts[k] = bounds.clamp(k, Bounds.INTERCEPT, model.intercepts()[k]);
      for (int column = 0; column < features.length; column++) {
        int at = k * featureCount + features[column];
        coefficients[at] =
            deviations[column] == 0 ? 0 : bounds.clamp(k, features[column], coefficients[at]);
      }
    }
    return new LinearModel(coefficients, intercepts);
  }

  double[] toSolver(LinearModel model) {
    double[] x = new double[length()];
    System.arraycopy(model.intercepts(), 0, x, coefficients(), width);
    for (int element = 0;
        model.coefficients().length > 0 && element < features.length * width;
        element++) {
      int column = element / width;
      double coefficient = model.coefficients()[element % width * featureCount + features[column]];
      x[element] = coefficient * deviations[column];
      x[coefficients() + element % width] += coefficient * centres[column];
    }
    Arrays.setAll(x, element -> scale(element) == 0 ? 0 : x[element] / labelScale);
    return x;
  }

  LinearModel toModel(double[] x) {
    double[] coefficients = new double[featureCount * width];
    double[] intercepts = new double[width];
    Arrays.setAll(intercepts, k -> x[coefficients() + k] * scale(coefficients()));
    for (int element = 0; element < features.length * width; element++) {
      int column = element / width;
      double coefficient = x[element] * scale(element);
      coefficients[element % width * featureCount + features[column]] = coefficient;
      intercepts[element % width] -= coefficient * centres[column];
    }
    return new LinearModel(coefficients, intercepts);
  }
}
