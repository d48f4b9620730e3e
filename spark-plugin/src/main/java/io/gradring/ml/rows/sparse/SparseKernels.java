package io.gradring.ml.rows.sparse;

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
      implements Kernel.GpuOnly, Kernel.BlockPerItem {}

  record AddCarries(
      long tiles,
      @Operand(count = "tiles + 1", type = INT32) Tensor tileRows,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor targets,
      long width,
      @Operand(count = "tiles * width") Tensor carries,
      @Operand(count = Operand.UNCHECKED) Tensor z,
      long warps)
      implements Kernel.GpuOnly {
    @Override
    public long usefulBlocks(long items) {
      return Kernel.GpuOnly.super.usefulBlocks(items * warps * WARP_THREADS);
    }
  }
}
