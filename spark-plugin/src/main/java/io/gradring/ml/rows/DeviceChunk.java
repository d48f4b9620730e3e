package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.sparse.SparseRows;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Rows in the backend's memory: {@code values} is a row-major matrix, unless they are sparse. The
 * last two tensors have no elements where the input has no such column.
 */
public record DeviceChunk(
    Tensor labels,
    Tensor weights,
    Tensor values,
    @Nullable SparseRows sparse,
    Tensor offsets,
    Tensor scoreWeights) {
  /**
   * How a chunk lies in one run of bytes: the values, which are then aligned, the numbers that each
   * row has one of, and any integers.
   */
  record Shape(
      DataType type,
      int rows,
      long values,
      SparseRows.@Nullable Layout sparse,
      int offsets,
      int scoreWeights) {
    static Shape of(HeapBlock block, DataType type, boolean tiled) {
      SparseRows.Layout sparse = block.isSparse() ? block.sparse().layout(tiled) : null;
      return new Shape(
          type,
          block.rows(),
          sparse == null ? block.values().length : sparse.reals(),
          sparse,
          block.offsets().length,
          block.scoreWeights().length);
    }

    /** The shape of both dense chunks joined. */
    Shape plus(Shape other) {
      return new Shape(
          type,
          rows + other.rows,
          values + other.values,
          null,
          offsets + other.offsets,
          scoreWeights + other.scoreWeights);
    }

    long bytes() {
      return reals() * type.bytes() + integers() * Integer.BYTES;
    }

    long reals() {
      return values + 2L * rows + offsets + scoreWeights;
    }

    Tensor realsIn(DeviceTensor memory) {
      return memory.as(type, reals());
    }

    /** {@code reals} is {@link #realsIn} the memory, or a copy of that in another type. */
    DeviceChunk view(DeviceTensor memory, Tensor reals, int columns) {
      SparseRows entries = null;
      if (sparse != null) {
        DeviceTensor rest = memory.slice(reals() * type.bytes(), integers() * Integer.BYTES);
        entries = sparse.view(columns, reals, rest.as(DataType.INT32, integers()));
      }
      return new DeviceChunk(
          reals.slice(values, rows),
          reals.slice(values + rows, rows),
          entries == null ? reals.slice(0, values) : entries.values(),
          entries,
          reals.slice(values + 2L * rows, offsets),
          reals.slice(values + 2L * rows + offsets, scoreWeights));
    }

    private long integers() {
      return sparse == null ? 0 : sparse.integers();
    }
  }

  /** A chunk with no offsets, and no weights for scoring. */
  public DeviceChunk(Tensor labels, Tensor weights, Tensor values, @Nullable SparseRows sparse) {
    this(labels, weights, values, sparse, labels.slice(0, 0), labels.slice(0, 0));
  }

  public int rows() {
    return (int) labels.count();
  }

  /** A copy of these float64 rows. */
  public HeapBlock toHeap(int columns) {
    return new HeapBlock(
        columns,
        0,
        Tensors.toDoubles(labels),
        Tensors.toDoubles(weights),
        Tensors.toDoubles(values),
        sparse == null ? new int[0] : Tensors.toInts(sparse.starts()),
        sparse == null ? new int[0] : Tensors.toInts(sparse.indices()),
        Tensors.toDoubles(offsets),
        Tensors.toDoubles(scoreWeights));
  }

  /** Every tensor of a dense chunk. */
  List<Tensor> parts() {
    return List.of(values, labels, weights, offsets, scoreWeights);
  }

  void fill(HeapBlock block) {
    labels.copyFrom(block.labels());
    weights.copyFrom(block.weights());
    if (offsets.count() > 0) {
      offsets.copyFrom(block.offsets());
    }
    if (scoreWeights.count() > 0) {
      scoreWeights.copyFrom(block.scoreWeights());
    }
    if (sparse == null) {
      values.copyFrom(block.values());
    } else {
      block.sparse().copyTo(sparse);
    }
  }
}
