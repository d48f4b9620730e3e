package io.gradring.comm;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import io.gradring.memory.Elements;

/** The kernels in adasum_kernels.h, which also take 16-bit floats. */
final class AdasumKernels {
  private AdasumKernels() {}

  /** Adds the dot product and the two squared norms to three totals. */
  record PairSums(
      long n,
      @Operand(count = "n") Tensor lower,
      @Operand(count = "n") Tensor upper,
      @Operand(count = "3", type = FLOAT64) Tensor totals)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      add(totals, 0, get(lower, i) * get(upper, i));
      add(totals, 1, get(lower, i) * get(lower, i));
      add(totals, 2, get(upper, i) * get(upper, i));
    }

    @Override
    public boolean takes(DataType type) {
      return !Elements.isInteger(type);
    }
  }

  /** Replaces {@code mine} with the pair's Adasum, by the totals of {@link PairSums}. */
  record CombinePair(
      long n,
      @Operand(count = "3", type = FLOAT64) Tensor totals,
      long mineIsUpper,
      @Operand(count = "n") Tensor theirs,
      @Operand(count = "n") Tensor mine)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(
          mine,
          i,
          coefficient(1 + mineIsUpper) * get(mine, i)
              + coefficient(2 - mineIsUpper) * get(theirs, i));
    }

    @Override
    public boolean takes(DataType type) {
      return !Elements.isInteger(type);
    }

    private double coefficient(long side) {
      double square = get(totals, side);
      return square < 0x1p-511 ? 1 : 1 - get(totals, 0) / square / 2;
    }
  }
}
