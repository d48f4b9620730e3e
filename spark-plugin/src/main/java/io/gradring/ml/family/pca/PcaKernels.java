package io.gradring.ml.family.pca;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import org.jspecify.annotations.Nullable;

/** The kernels in pca_kernels.h. */
final class PcaKernels {
  private PcaKernels() {}

  /**
   * Makes each row, less the means, a column of {@code transposed}, from the column {@code offset}
   * on. Rows are compressed if they have {@code starts}.
   */
  record CenterTransposed(
      long rows,
      long columns,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Operand(count = "columns", type = FLOAT64) Tensor means,
      long depth,
      long offset,
      @Operand(count = "columns * depth", type = FLOAT64) Tensor transposed)
      implements Kernel {
    /** Must equal the constant in pca_kernels.h. */
    private static final int ROWS_AT_ONCE = 8;

    @Override
    public long usefulBlocks(long items) {
      return (items + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    }

    @Override
    public void runInJava(long row) {
      for (long c = 0; c < columns; c++) {
        double value = starts == null ? get(values, row * columns + c) : 0;
        set(transposed, c * depth + offset + row, value - get(means, c));
      }
      if (starts != null && indices != null) {
        for (long e = getInteger(starts, row); e < getInteger(starts, row + 1); e++) {
          add(transposed, getInteger(indices, e) * depth + offset + row, get(values, e));
        }
      }
    }
  }
}
