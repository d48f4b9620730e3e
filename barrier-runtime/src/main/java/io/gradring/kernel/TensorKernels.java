package io.gradring.kernel;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;

/** The kernels in tensor_kernels.h. {@link Kernels} says what each computes. */
final class TensorKernels {
  private TensorKernels() {}

  record Fill(long n, double value, @Operand(count = "n") Tensor y) implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, value);
    }
  }

  record Scale(long n, double factor, @Operand(count = "n") Tensor y) implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, factor * get(y, i));
    }
  }

  record Combine(
      long n,
      double alpha,
      @Operand(count = "n") Tensor x,
      double beta,
      @Operand(count = "n") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, alpha * get(x, i) + (beta == 0 ? 0 : beta * get(y, i)));
    }
  }

  record AddScaled(
      long n,
      @Operand(count = "n") Tensor x,
      double factor,
      @Operand(count = "n") Tensor y,
      @Operand(count = "n") Tensor sum)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(sum, i, get(x, i) + factor * get(y, i));
    }
  }

  record MultiplyElements(
      long n,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor y,
      @Operand(count = "n") Tensor product)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(product, i, get(x, i) * get(y, i));
    }
  }

  record Dot(
      long n,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor y,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      add(total, 0, get(x, i) * get(y, i));
    }
  }

  record FromFloat64(
      long n, @Operand(count = "n", type = FLOAT64) Tensor x, @Operand(count = "n") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, get(x, i));
    }
  }

  record ToFloat64(
      long n,
      @Operand(count = "n") Tensor x,
      double beta,
      @Operand(count = "n", type = FLOAT64) Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, get(x, i) + (beta == 0 ? 0 : beta * get(y, i)));
    }
  }

  record GatherRows(
      long rows,
      long columns,
      @Operand(count = "fromRows * columns") Tensor from,
      long fromRows,
      @Operand(count = "rows", type = INT32) Tensor indices,
      @Operand(count = "rows * columns") Tensor to)
      implements Kernel.BlockPerItem {
    @Override
    public void runInJava(long row) {
      long index = getInteger(indices, row);
      boolean exists = index >= 0 && index < fromRows;
      for (long c = 0; c < columns; c++) {
        set(to, row * columns + c, exists ? get(from, index * columns + c) : Double.NaN);
      }
    }
  }
}
