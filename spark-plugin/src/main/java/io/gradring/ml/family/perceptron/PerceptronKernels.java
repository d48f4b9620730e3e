package io.gradring.ml.family.perceptron;

import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in perceptron_kernels.h. */
final class PerceptronKernels {
  private PerceptronKernels() {}

  /** Adds the bias to each row of z, and applies the sigmoid. */
  record BiasSigmoid(
      long rows,
      long columns,
      @Operand(count = "columns") Tensor bias,
      @Operand(count = "rows * columns") Tensor z)
      implements Kernel.BlockPerItem {
    @Override
    public void runInJava(long row) {
      for (long c = 0, at = row * columns; c < columns; c++, at++) {
        set(z, at, 1 / (1 + Math.exp(-get(z, at) - get(bias, c))));
      }
    }
  }

  /** Multiplies delta by the sigmoid's slope where it gave {@code output}. */
  record SigmoidBackward(
      long n, @Operand(count = "n") Tensor output, @Operand(count = "n") Tensor delta)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(delta, i, get(delta, i) * get(output, i) * (1 - get(output, i)));
    }
  }
}
