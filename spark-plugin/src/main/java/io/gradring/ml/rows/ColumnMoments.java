package io.gradring.ml.rows;

/**
 * The weighted means and variances of columns, over all ranks' rows.
 *
 * @param variances of the population
 * @param sampleFactor what makes a variance the unbiased one
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record ColumnMoments(double[] means, double[] variances, double sampleFactor) {
  static final ColumnMoments NONE = new ColumnMoments(new double[0], new double[0], 0);

  public double deviation(int column, boolean ofSample) {
    return Math.sqrt(variances[column] * (ofSample ? sampleFactor : 1));
  }
}
