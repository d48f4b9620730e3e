package io.gradring.ml.family.linear;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in linear_kernels.h. */
public final class LinearKernels {
  private LinearKernels() {}

  /** Y = diag(factors) X. */
  record ScaleRows(
      long rows,
      long columns,
      @Operand(count = "rows") Tensor factors,
      @Operand(count = "rows * columns") Tensor x,
      @Operand(count = "rows * columns") Tensor y)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return columns;
    }

    @Override
    public void runInJava(long row) {
      for (long at = row * columns; at < (row + 1) * columns; at++) {
        set(y, at, get(factors, row) * get(x, at));
      }
    }
  }

  /** y += factor x, with a factor that the host has not read. */
  record AddMultiple(
      long n,
      @Operand(count = "1") Tensor factor,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(y, i, get(y, i) + get(factor, 0) * get(x, i));
    }
  }

  /** Turns columns that lie end to end into a row-major matrix. */
  record Interleave(
      long rows,
      long columns,
      @Operand(count = "rows * columns") Tensor x,
      @Operand(count = "rows * columns") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      for (long k = 0; k < columns; k++) {
        set(y, i * columns + k, get(x, k * rows + i));
      }
    }
  }

  /** The reverse of {@link Interleave}. */
  record Deinterleave(
      long rows,
      long columns,
      @Operand(count = "rows * columns") Tensor x,
      @Operand(count = "rows * columns") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      for (long k = 0; k < columns; k++) {
        set(y, k * rows + i, get(x, i * columns + k));
      }
    }
  }

  /** gradient = scales gradient + l2 x, element by element. Adds half of l2 x² to the total. */
  record Penalise(
      long n,
      @Operand(count = "n") Tensor scales,
      @Operand(count = "n") Tensor l2,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double pull = get(l2, i) * get(x, i);
      set(gradient, i, get(scales, i) * get(gradient, i) + pull);
      add(total, 0, pull * get(x, i) / 2);
    }
  }

  /**
   * The Huber loss with the scale {@code sigma}, as a {@link
   * io.gradring.ml.family.loss.MarginLoss}. The totals are the loss, and its slope by sigma.
   */
  record HuberLoss(
      long n,
      @Operand(count = "1") Tensor offset,
      @Operand(count = "n") Tensor labels,
      @Operand(count = "n") Tensor weights,
      double scale,
      double epsilon,
      @Operand(count = "1", type = FLOAT64) Tensor sigma,
      @Operand(count = "n") Tensor z,
      @Operand(count = "2", type = FLOAT64) Tensor totals)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double weight = scale * get(weights, i);
      double error = weight > 0 ? get(z, i) + get(offset, 0) - get(labels, i) : 0;
      double slope = Math.min(Math.max(error / get(sigma, 0), -epsilon), epsilon);
      double bySigma = (1 - slope * slope) / 2;
      set(z, i, weight * slope);
      add(totals, 0, weight * (get(sigma, 0) * bySigma + slope * error));
      add(totals, 1, weight * bySigma);
    }
  }
}
