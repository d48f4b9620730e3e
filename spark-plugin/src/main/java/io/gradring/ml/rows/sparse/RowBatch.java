package io.gradring.ml.rows.sparse;

import io.gradring.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * A run of a chunk's rows. They are compressed if they have {@code starts}, which count from the
 * chunk's first entry.
 */
public record RowBatch(
    int columns, Tensor weights, Tensor values, @Nullable Tensor starts, @Nullable Tensor indices) {
  public static RowBatch of(
      int columns, Tensor weights, Tensor values, @Nullable SparseRows sparse) {
    return sparse == null
        ? new RowBatch(columns, weights, values, null, null)
        : new RowBatch(columns, weights, sparse.values(), sparse.starts(), sparse.indices());
  }

  public int rows() {
    return (int) weights.count();
  }

  public RowBatch withWeights(Tensor others) {
    return new RowBatch(columns, others, values, starts, indices);
  }

  public RowBatch slice(int first, int rows) {
    return new RowBatch(
        columns,
        weights.slice(first, rows),
        starts == null ? values.slice((long) first * columns, (long) rows * columns) : values,
        starts == null ? null : starts.slice(first, rows + 1L),
        indices);
  }
}
