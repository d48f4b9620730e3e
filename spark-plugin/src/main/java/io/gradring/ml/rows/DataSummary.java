package io.gradring.ml.rows;

import io.gradring.ml.checkpoint.FitIdentity;

/**
 * Statistics of all ranks' rows. Every rank has the same.
 *
 * @param classWeights up to the largest label that has any
 * @param identity tells these rows from others, if the fit keeps checkpoints
 * @param featureMoments empty unless the task asks for them
 * @param labelMoments empty if the labels are classes
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record DataSummary(
    int columns,
    long rows,
    double weight,
    double[] classWeights,
    FitIdentity identity,
    ColumnMoments featureMoments,
    ColumnMoments labelMoments) {
  /** The most columns, or coefficients, of a model. */
  public static final int MAX_COEFFICIENTS = 1 << 28;
}
