package io.gradring.ml.family.glm;

import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.solver.Cholesky;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/**
 * One least-squares problem, which rank 0 solves on its host from the {@link CrossProducts}. As in
 * MLlib, a constant column gets a coefficient of 0, and singular equations give no standard errors.
 */
final class WeightedLeastSquares {
  /** A deviation this small beside the mean is only the rounding of that mean. */
  private static final double ROUNDING = 1e-14;

  /** What {@code regParam} is a penalty on. MLlib's first problem and its later ones differ. */
  enum Penalised {
    STANDARDISED_COEFFICIENTS,
    RAW_COEFFICIENTS
  }

  private final CrossProducts products;

  /** What {@code products} read. Solving overwrites it, since a copy could take 64 MiB of heap. */
  private final double[] packed;

  private final double deviance;
  private final boolean intercept;
  private final int columns;
  private final double weight;
  private final double expectedWeight;

  /** The drifts of the columns as they were multiplied. */
  private final double[] drifts;

  private final double[] means;

  /** The inverses of the columns' deviations, and 0 for a constant one. */
  private final double[] scales;

  /** What the penalty adds to the diagonal. */
  private final double[] ridge;

  private final double[] right;
  private final double responseMean;
  private final double responseDeviation;
  private @Nullable Cholesky factors;
  private boolean singular;

  /** {@code shift} was taken from every response. */
  WeightedLeastSquares(
      CrossProducts products, ColumnMoments features, double shift, boolean intercept) {
    this.products = products;
    this.intercept = intercept;
    this.columns = features.means().length;
    this.packed = products.read();
    this.deviance = packed[packed.length - 1];
    double[] sums = row(packed, columns);
    double[] responses = row(packed, columns + 1);
    this.weight = sums[columns];
    this.expectedWeight = packed[packed.length - 2] == 0 ? weight : packed[packed.length - 2];
    double drift = responses[columns] / weight;
    double deviation = Math.sqrt(Math.max(0, responses[columns + 1] / weight - drift * drift));
    this.responseMean = shift + drift;
    this.responseDeviation = deviation <= ROUNDING * Math.abs(responseMean) ? 0 : deviation;
    this.drifts = new double[columns];
    this.means = new double[columns];
    this.scales = new double[columns];
    this.ridge = new double[columns];
    this.right = new double[columns];
    for (int j = 0; j < columns; j++) {
      drifts[j] = sums[j] / weight;
      means[j] = products.centre(j) + drifts[j];
      double variance = packed[Cholesky.at(j, j)] / weight - drifts[j] * drifts[j];
      scales[j] = features.variances()[j] == 0 || variance <= 0 ? 0 : 1 / Math.sqrt(variance);
      double covariance = responses[j] / weight - drifts[j] * drift;
      right[j] = scales[j] * (covariance + (intercept ? 0 : means[j] * responseMean));
    }
  }

  /** The deviance of the model that gave the rows their weights and responses. */
  double deviance() {
    return deviance;
  }

  /** MLlib's penalty is relative to this sum of Fisher's working weights. */
  double expectedWeight() {
    return expectedWeight;
  }

  /** Whether the sums have overflowed, or some row had no working response. */
  boolean isUndefined() {
    return !Double.isFinite(weight + responseMean + responseDeviation + Arrays.stream(right).sum());
  }

  boolean hasConstantResponse() {
    return responseDeviation == 0;
  }

  /** Whether {@link #solve} found it so. */
  boolean isSingular() {
    return singular;
  }

  /** Returns the coefficients and then the intercept. Call it once. */
  double[] solve(double regParam, Penalised penalised) throws BadInputException {
    double[] model = new double[columns + 1];
    if (hasConstantResponse() && (intercept || responseMean == 0)) {
      model[columns] = responseMean;
      return model;
    }
    if (regParam > 0 && penalised == Penalised.RAW_COEFFICIENTS) {
      Arrays.setAll(ridge, j -> regParam * (expectedWeight / weight) * scales[j] * scales[j]);
    } else if (regParam > 0 && hasConstantResponse()) {
      throw new BadInputException(
          "the labels are all the same, so regParam has no scale. Set it to 0, or fitIntercept to"
              + " true");
    } else if (regParam > 0) {
      Arrays.fill(ridge, regParam / responseDeviation);
    }
    double[] standardised = solveStandardised();
    Arrays.setAll(model, j -> j < columns ? standardised[j] * scales[j] : 0);
    model[columns] = intercept ? responseMean - dot(model, means) : 0;
    return model;
  }

  /**
   * Of the inverse of XᵀWX with its penalty, where X ends with a column of ones if there is an
   * intercept. It is one zero where there is no inverse. This is the last call.
   */
  double[] inverseDiagonal() {
    Cholesky cholesky = factors;
    if (cholesky == null || singular) {
      return new double[] {0};
    }
    double[] standardisedMeans = new double[columns];
    Arrays.setAll(standardisedMeans, j -> means[j] * scales[j]);
    double[] solved = standardisedMeans.clone();
    cholesky.divide(solved);
    double[] diagonal = cholesky.inverseDiagonal();
    Arrays.setAll(
        diagonal,
        j ->
            scales[j] == 0
                ? Double.POSITIVE_INFINITY
                : diagonal[j] * scales[j] * scales[j] / weight);
    return intercept
        ? ArrayUtils.add(diagonal, (1 + dot(solved, standardisedMeans)) / weight)
        : diagonal;
  }

  private double[] solveStandardised() {
    Cholesky cholesky = Cholesky.of(columns, standardise(packed)).orElse(null);
    factors = cholesky;
    singular =
        cholesky == null
            || IntStream.range(0, columns).anyMatch(j -> scales[j] == 0 && ridge[j] == 0);
    if (cholesky == null) {
      return ConjugateGradients.solve(standardise(products.read()), right);
    }
    double[] solution = right.clone();
    cholesky.divide(solution);
    return solution;
  }

  /**
   * Makes the equations' matrix of the cross products, in place. The intercept is eliminated from
   * it. A constant column has only a 1, on the diagonal.
   */
  private double[] standardise(double[] matrix) {
    for (int j = 0; j < columns; j++) {
      for (int i = 0; i <= j; i++) {
        double covariance = matrix[Cholesky.at(i, j)] / weight - drifts[i] * drifts[j];
        matrix[Cholesky.at(i, j)] =
            (covariance + (intercept ? 0 : means[i] * means[j])) * scales[i] * scales[j];
      }
      matrix[Cholesky.at(j, j)] += scales[j] == 0 ? 1 : ridge[j];
    }
    return matrix;
  }

  /** Returns the row up to the diagonal. */
  private static double[] row(double[] matrix, int index) {
    return Arrays.copyOfRange(matrix, Cholesky.at(0, index), Cholesky.at(0, index + 1));
  }

  private double dot(double[] x, double[] y) {
    return IntStream.range(0, columns).mapToDouble(j -> x[j] * y[j]).sum();
  }
}
