package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Internals;
import io.gradring.core.SparseRows;
import org.jspecify.annotations.Nullable;

/** Rows in the backend's memory: {@code values} is a row-major matrix, unless they are sparse. */
public record Chunk(Tensor labels, Tensor weights, Tensor values, @Nullable SparseRows sparse) {
  /**
   * How a chunk lies in one run of bytes: the values, which are then aligned, the labels, the
   * weights, and any integers.
   */
  record Shape(DataType type, int rows, long values, SparseRows.@Nullable Layout sparse) {
    static Shape of(Block block, DataType type, Communicator communicator) {
      SparseRows.Layout sparse = block.isSparse() ? block.sparse().layoutOn(communicator) : null;
      return new Shape(
          type, block.rows(), sparse == null ? block.values().length : sparse.reals(), sparse);
    }

    long bytes() {
      return reals() * type.bytes() + integers() * Integer.BYTES;
    }

    long reals() {
      return values + 2L * rows;
    }

    Tensor realsIn(Tensor memory) {
      return Internals.view(memory, type, reals());
    }

    /** {@code reals} is {@link #realsIn} the memory, or a copy of that in another type. */
    Chunk view(Tensor memory, Tensor reals, int columns) {
      Tensor labels = reals.slice(values, rows);
      Tensor weights = reals.slice(values + rows, rows);
      if (sparse == null) {
        return new Chunk(labels, weights, reals.slice(0, values), null);
      }
      Tensor rest = memory.slice(reals() * type.bytes(), integers() * Integer.BYTES);
      SparseRows entries =
          sparse.view(columns, reals, Internals.view(rest, DataType.INT32, integers()));
      return new Chunk(labels, weights, entries.values(), entries);
    }

    private long integers() {
      return sparse == null ? 0 : sparse.integers();
    }
  }

  public int rows() {
    return (int) labels.count();
  }

  void fill(Block block) {
    labels.copyFrom(block.labels());
    weights.copyFrom(block.weights());
    if (sparse == null) {
      values.copyFrom(block.values());
    } else {
      block.sparse().copyTo(sparse);
    }
  }
}
