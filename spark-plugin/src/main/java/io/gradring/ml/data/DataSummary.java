package io.gradring.ml.data;

/**
 * Statistics of all ranks' rows. Every rank has the same.
 *
 * @param classWeights up to the largest label that has any
 * @param fingerprint tells these rows from others, in whatever order and on however many ranks
 * @param featureMoments empty for the perceptron's input
 * @param labelMoments empty if the labels are classes
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record DataSummary(
    int columns,
    long rows,
    double weight,
    double[] classWeights,
    String fingerprint,
    ColumnMoments featureMoments,
    ColumnMoments labelMoments) {
  /** The most columns, or coefficients, of a model. */
  public static final int MOST_COEFFICIENTS = 1 << 28;
}
