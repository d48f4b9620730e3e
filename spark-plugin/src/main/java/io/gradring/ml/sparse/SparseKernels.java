package io.gradring.ml.sparse;

import static io.gradring.DataType.INT32;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import org.jspecify.annotations.Nullable;

/**
 * The kernels in sparse_kernels.h. {@link SparseProducts} says what they compute, and checks the
 * counts that their arguments do not give.
 */
public final class SparseKernels {
  private SparseKernels() {}

  /** Host memory has no tiles and no copy by column, so these have no form in Java. */
  private interface GpuKernel extends Kernel.BlockPerItem {
    @Override
    default void runInJava(long item) {
      throw new UnsupportedOperationException(
          "Cannot run "
              + getClass().getSimpleName()
              + " on the host: only a GPU's rows have tiles");
    }
  }

  record SparseProduct(
      long rows,
      @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED) Tensor values,
      long width,
      @Operand(count = Operand.UNCHECKED) Tensor w,
      @Operand(count = "rows * width") Tensor z)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      for (long k = 0; k < width; k++) {
        double sum = 0;
        for (long e = getInteger(starts, row); e < getInteger(starts, row + 1); e++) {
          sum += get(values, e) * get(w, getInteger(indices, e) * width + k);
        }
        set(z, row * width + k, sum);
      }
    }
  }

  record SparseTransposedProduct(
      long rows,
      @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED) Tensor values,
      long width,
      @Operand(count = "rows * width") Tensor z,
      @Operand(count = Operand.UNCHECKED) Tensor w)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      for (long k = 0; k < width; k++) {
        for (long e = getInteger(starts, row); e < getInteger(starts, row + 1); e++) {
          add(w, getInteger(indices, e) * width + k, get(values, e) * get(z, row * width + k));
        }
      }
    }
  }

  record SparseGram(
      long rows,
      @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED) Tensor values,
      long columns,
      @Operand(count = "rows") Tensor weights,
      @Operand(count = "columns * columns") Tensor gram)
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

  record TiledProduct(
      long tiles,
      @Operand(count = "tiles + 1", type = INT32) Tensor tileRows,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor targets,
      long width,
      @Operand(count = "tiles * width") Tensor carries,
      @Operand(count = Operand.UNCHECKED) Tensor z,
      long entries,
      @Operand(count = "entries", type = INT32) Tensor indices,
      @Operand(count = "entries") Tensor values,
      @Operand(count = Operand.UNCHECKED) Tensor w)
      implements GpuKernel {}

  record AddCarries(
      long tiles,
      @Operand(count = "tiles + 1", type = INT32) Tensor tileRows,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor targets,
      long width,
      @Operand(count = "tiles * width") Tensor carries,
      @Operand(count = Operand.UNCHECKED) Tensor z)
      implements GpuKernel {}

  record GramByColumn(
      long usedColumns,
      @Operand(count = "usedColumns + 1", type = INT32) Tensor columnStarts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor columnRows,
      @Operand(count = Operand.UNCHECKED) Tensor columnValues,
      @Operand(count = "usedColumns", type = INT32) Tensor targets,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED) Tensor values,
      long columns,
      @Operand(count = Operand.UNCHECKED) Tensor weights,
      @Operand(count = "columns * columns") Tensor gram)
      implements GpuKernel {}
}
