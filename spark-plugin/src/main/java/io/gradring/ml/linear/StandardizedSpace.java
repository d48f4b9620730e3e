package io.gradring.ml.linear;

import io.gradring.ml.data.ColumnMoments;
import java.util.Arrays;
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
