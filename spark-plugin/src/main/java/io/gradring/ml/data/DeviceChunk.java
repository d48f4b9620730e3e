package io.gradring.ml.data;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.sparse.SparseRows;
import org.jspecify.annotations.Nullable;

/** Rows in the backend's memory: {@code values} is a row-major matrix, unless they are sparse. */
public record DeviceChunk(
    Tensor labels, Tensor weights, Tensor values, @Nullable SparseRows sparse) {
  /**
   * How a chunk lies in one run of bytes: the values, which are then aligned, the labels, the
   * weights, and any integers.
   */
  record Shape(DataType type, int rows, long values, SparseRows.@Nullable Layout sparse) {
    static Shape of(HeapBlock block, DataType type, boolean tiled) {
      SparseRows.Layout sparse = block.isSparse() ? block.sparse().layout(tiled) : null;
      return new Shape(
          type, block.rows(), sparse == null ? block.values().length : sparse.reals(), sparse);
    }

    long bytes() {
      return reals() * type.bytes() + integers() * Integer.BYTES;
    }

    long reals() {
      return values + 2L * rows;
    }

    Tensor realsIn(DeviceTensor memory) {
      return memory.as(type, reals());
    }

    /** {@code reals} is {@link #realsIn} the memory, or a copy of that in another type. */
    DeviceChunk view(DeviceTensor memory, Tensor reals, int columns) {
      Tensor labels = reals.slice(values, rows);
      Tensor weights = reals.slice(values + rows, rows);
      if (sparse == null) {
        return new DeviceChunk(labels, weights, reals.slice(0, values), null);
      }
      DeviceTensor rest = memory.slice(reals() * type.bytes(), integers() * Integer.BYTES);
      SparseRows entries = sparse.view(columns, reals, rest.as(DataType.INT32, integers()));
      return new DeviceChunk(labels, weights, entries.values(), entries);
    }

    private long integers() {
      return sparse == null ? 0 : sparse.integers();
    }
  }

  public int rows() {
    return (int) labels.count();
  }

  void fill(HeapBlock block) {
    labels.copyFrom(block.labels());
    weights.copyFrom(block.weights());
    if (sparse == null) {
      values.copyFrom(block.values());
    } else {
      block.sparse().copyTo(sparse);
    }
  }
}
