package io.gradring.ml.data;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Internals;
import io.gradring.core.LinearKernels.SparseRows;
import org.jspecify.annotations.Nullable;

/** Rows in the backend's memory: {@code values} is a row-major matrix, unless they are sparse. */
public record Chunk(Tensor labels, Tensor weights, Tensor values, @Nullable SparseRows sparse) {
  /** How a chunk lies in one run of bytes: labels, weights, values, starts, indices. */
  record Shape(DataType type, int rows, int entries, boolean isSparse) {
    static Shape of(Block block, DataType type) {
      return new Shape(type, block.rows(), block.values().length, block.isSparse());
    }

    long bytes() {
      return reals() * type.bytes() + integers() * Integer.BYTES;
    }

    Chunk view(Tensor memory, int columns) {
      Tensor reals = Internals.view(memory, type, reals());
      Tensor values = reals.slice(2L * rows, entries);
      Tensor integers =
          Internals.view(
              memory.slice(reals() * type.bytes(), integers() * Integer.BYTES),
              DataType.INT32,
              integers());
      return new Chunk(
          reals.slice(0, rows),
          reals.slice(rows, rows),
          values,
          isSparse
              ? new SparseRows(
                  columns, integers.slice(0, rows + 1L), integers.slice(rows + 1L, entries), values)
              : null);
    }

    private long reals() {
      return 2L * rows + entries;
    }

    private long integers() {
      return isSparse ? rows + 1L + entries : 0;
    }
  }

  public int rows() {
    return (int) labels.count();
  }

  void fill(Block block) {
    labels.copyFrom(block.labels());
    weights.copyFrom(block.weights());
    values.copyFrom(block.values());
    if (sparse != null) {
      sparse.starts().copyFrom(block.starts());
      sparse.indices().copyFrom(block.indices());
    }
  }
}
