package io.gradring.gradient.compress;

import static io.gradring.DataType.BFLOAT16;
import static io.gradring.DataType.FLOAT16;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in half_kernels.h: they round {@code scale} x to 16 bits, and widen it again. */
final class HalfKernels {
  private HalfKernels() {}

  record ToFloat16(
      long n,
      double scale,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n", type = FLOAT16) Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, (float) (scale * get(x, i)));
    }
  }

  record ToBfloat16(
      long n,
      double scale,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n", type = BFLOAT16) Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, (float) (scale * get(x, i)));
    }
  }

  record FromFloat16(
      long n, @Operand(count = "n", type = FLOAT16) Tensor x, @Operand(count = "n") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, get(x, i));
    }
  }

  record FromBfloat16(
      long n, @Operand(count = "n", type = BFLOAT16) Tensor x, @Operand(count = "n") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, get(x, i));
    }
  }
}
