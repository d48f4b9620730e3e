package io.gradring.ml.family.kmeans;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;
import static io.gradring.kernel.HostElements.setInteger;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import io.gradring.ml.family.kmeans.KMeansKernels.Entries;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/** The kernels in kmeans_start_kernels.h. */
final class StartKernels {
  private StartKernels() {}

  /** Equal vectors get equal hashes, however they are stored. The mixing is SplitMix64's. */
  record HashRows(
      long rows,
      long columns,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Operand(count = "rows", type = INT64) Tensor hashes)
      implements Kernel, Entries {
    @Override
    public void runInJava(long row) {
      long sum = 0;
      for (long e = first(row); e < first(row + 1); e++) {
        long bits = Double.doubleToRawLongBits(get(values, e));
        long mixed = (bits ^ (bits >>> 32)) + (column(indices, e) + 1) * 0x9e3779b97f4a7c15L;
        mixed = (mixed ^ (mixed >>> 30)) * 0xbf58476d1ce4e5b9L;
        mixed = (mixed ^ (mixed >>> 27)) * 0x94d049bb133111ebL;
        sum += get(values, e) == 0 ? 0 : mixed ^ (mixed >>> 31);
      }
      setInteger(hashes, row, INT64, sum);
    }
  }

  /**
   * Gives each row an exponential waiting time, whose rate is its weight times its square. Either
   * counts as 1 if it is absent. A row with a rate of 0 gets -1.
   */
  record WaitingTimes(
      long n,
      @Operand(count = "n", type = INT64) Tensor hashes,
      long salt,
      @Nullable @Operand(count = "n", type = FLOAT64) Tensor weights,
      @Nullable @Operand(count = "n", type = FLOAT64) Tensor squares,
      @Operand(count = "n", type = FLOAT64) Tensor times)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double rate =
          (weights == null ? 1 : get(weights, i)) * (squares == null ? 1 : get(squares, i));
      double uniform = new SplittableRandom(getInteger(hashes, i) ^ salt).nextDouble();
      set(times, i, rate > 0 ? -Math.log1p(-uniform) / rate : -1);
    }
  }

  /** Updates each row's best candidate with its nearest of those from the number {@code first}. */
  record KeepNearer(
      long n,
      long first,
      @Operand(count = "n", type = INT32) Tensor nearest,
      @Operand(count = "n", type = FLOAT64) Tensor squares,
      @Operand(count = "n", type = INT32) Tensor best,
      @Operand(count = "n", type = FLOAT64) Tensor least)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (get(squares, i) < get(least, i)) {
        setInteger(best, i, INT32, first + getInteger(nearest, i));
        set(least, i, get(squares, i));
      }
    }
  }
}
