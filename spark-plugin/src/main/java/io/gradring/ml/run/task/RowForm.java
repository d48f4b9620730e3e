package io.gradring.ml.run.task;

import io.gradring.DataType;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.InputSpec.Labels;

/**
 * How a task wants its rows checked and kept.
 *
 * @param stack see {@link InputSpec}
 * @param copied whether the task keeps a second copy, which then gets half of the rows' budget
 * @param moments whether the task reads the means and variances of the features
 * @param numbered see {@link InputSpec}
 */
public record RowForm(
    Labels labels, int stack, DataType type, boolean copied, boolean moments, boolean numbered) {
  /** Rows that are not numbered. */
  public RowForm(Labels labels, int stack, DataType type, boolean copied, boolean moments) {
    this(labels, stack, type, copied, moments, false);
  }

  /** Rows in float64, dense or sparse as they come, with their moments. */
  public static RowForm of(Labels labels) {
    return new RowForm(labels, 0, DataType.FLOAT64, false, true);
  }
}
