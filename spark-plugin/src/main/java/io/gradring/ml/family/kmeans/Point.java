package io.gradring.ml.family.kmeans;

import io.gradring.Tensor;
import io.gradring.ml.rows.sparse.RowBatch;
import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.jspecify.annotations.Nullable;

/** One row on the heap. A dense one has no indices. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Point(int size, int @Nullable [] indices, double[] values) {
  /** The point in a batch of one row. */
  static Point of(RowBatch row) {
    Tensor starts = row.starts();
    if (starts == null) {
      double[] values = new double[row.columns()];
      row.values().copyTo(values);
      return new Point(row.columns(), null, values);
    }
    int[] range = new int[2];
    starts.copyTo(range);
    int[] indices = new int[range[1] - range[0]];
    double[] values = new double[indices.length];
    Objects.requireNonNull(row.indices()).slice(range[0], indices.length).copyTo(indices);
    row.values().slice(range[0], values.length).copyTo(values);
    return new Point(row.columns(), indices, values);
  }

  /** With {@code unit}, the vector has a length of 1. */
  Vector toVector(boolean unit) {
    double length = unit ? Vectors.norm(Vectors.dense(values), 2) : 1;
    double[] scaled = Arrays.stream(values).map(value -> value / length).toArray();
    return indices == null ? Vectors.dense(scaled) : Vectors.sparse(size, indices, scaled);
  }
}
