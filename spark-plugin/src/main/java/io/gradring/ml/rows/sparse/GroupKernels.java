package io.gradring.ml.rows.sparse;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import org.jspecify.annotations.Nullable;

/**
 * The kernels in group_kernels.h, which {@link RowSums} launches. Rows are compressed if they have
 * {@code starts}. Without {@code weights}, each weighs 1.
 */
final class GroupKernels {
  private GroupKernels() {}

  /** Adds each weighted row to the sum that its key names. */
  record SumByKey(
      long rows,
      long columns,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Nullable @Operand(count = "rows", type = FLOAT64) Tensor weights,
      @Operand(count = "rows", type = INT32) Tensor keys,
      long groups,
      @Operand(count = "groups * columns", type = FLOAT64) Tensor sums)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      long first = starts == null ? row * columns : getInteger(starts, row);
      long end = starts == null ? first + columns : getInteger(starts, row + 1);
      double weight = weights == null ? 1 : get(weights, row);
      for (long e = first; e < end; e++) {
        long column = indices == null ? e - first : getInteger(indices, e);
        add(sums, getInteger(keys, row) * columns + column, weight * get(values, e));
      }
    }
  }

  record SparseGram(
      long rows,
      long columns,
      @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Operand(count = "rows", type = FLOAT64) Tensor weights,
      @Operand(count = "columns * columns", type = FLOAT64) Tensor gram)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      long first = getInteger(starts, row);
      long end = getInteger(starts, row + 1);
      for (long i = first; i < end; i++) {
        for (long j = first; j < end; j++) {
          long at = getInteger(indices, i) * columns + getInteger(indices, j);
          add(gram, at, get(weights, row) * get(values, i) * get(values, j));
        }
      }
    }
  }

  /**
   * Counts each key in each stripe of the rows. A row's rank is the number of earlier rows in its
   * stripe that have its key.
   */
  record CountKeys(
      long stripes,
      long rows,
      @Operand(count = "rows", type = INT32) Tensor keys,
      long groups,
      @Operand(count = "groups * stripes", type = INT32) Tensor counts,
      @Operand(count = "rows", type = INT32) Tensor ranks)
      implements Kernel.GpuOnly, Kernel.BlockPerItem {}

  /** Replaces each count by the sum of those before it in its row. */
  record ScanRows(
      long rows,
      long columns,
      @Operand(count = "rows * columns", type = INT32) Tensor counts,
      @Operand(count = "rows", type = INT32) Tensor totals)
      implements Kernel.GpuOnly, Kernel.BlockPerItem {}

  /** Lists the rows' numbers by key, given the scanned counts. */
  record PlaceByKey(
      long rows,
      long stripes,
      @Operand(count = "rows", type = INT32) Tensor keys,
      long groups,
      @Operand(count = "groups * stripes", type = INT32) Tensor counts,
      @Operand(count = "rows", type = INT32) Tensor ranks,
      @Operand(count = "groups + 1", type = INT32) Tensor groupStarts,
      @Operand(count = "rows", type = INT32) Tensor members)
      implements Kernel.GpuOnly {}

  /** There is a piece for each cut in the list of members, and one for each group. */
  record SumPieces(
      long pieces,
      long groups,
      @Operand(count = "groups + 1", type = INT32) Tensor groupStarts,
      @Nullable @Operand(count = "groups", type = INT32) Tensor targets,
      long tileLength,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor owners,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor carries,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor sums,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor members,
      @Nullable @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor factors,
      long columns,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Nullable @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor weights)
      implements Kernel.GpuOnly, Kernel.BlockPerItem {}

  record AddCarriedPieces(
      long n,
      long groups,
      @Operand(count = "groups + 1", type = INT32) Tensor groupStarts,
      @Nullable @Operand(count = "groups", type = INT32) Tensor targets,
      long tileLength,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor owners,
      @Operand(count = "n", type = FLOAT64) Tensor carries,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor sums,
      long columns)
      implements Kernel.GpuOnly {}
}
