package io.gradring.ml.solver;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in cholesky_kernels.h. */
final class CholeskyKernels {
  private CholeskyKernels() {}

  /** See {@link Cholesky#pack}. */
  record PackTriangle(
      long rows,
      @Operand(count = "rows * rows", type = FLOAT64) Tensor matrix,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor packed)
      implements Kernel.BlockPerItem {
    @Override
    public void runInJava(long row) {
      for (int column = 0; column <= row; column++) {
        set(packed, Cholesky.at(column, (int) row), get(matrix, row * rows + column));
      }
    }
  }
}
