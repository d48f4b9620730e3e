package io.gradring.ml.family.kmeans;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in center_kernels.h. */
final class CenterKernels {
  private CenterKernels() {}

  /**
   * Moves each centre to its rows' mean, at a length of 1 if {@code unit} is 1, and sets how far it
   * went. One with no rows, or whose rows' directions cancel, stays.
   */
  record MoveCenters(
      long k,
      long columns,
      @Operand(count = "k * columns", type = FLOAT64) Tensor sums,
      @Operand(count = "k", type = FLOAT64) Tensor weights,
      long unit,
      @Operand(count = "k * columns", type = FLOAT64) Tensor centers,
      @Operand(count = "k", type = FLOAT64) Tensor moves)
      implements Kernel.BlockPerItem {
    @Override
    public void runInJava(long j) {
      double weight = get(weights, j);
      double norm = 0;
      for (long at = j * columns; at < (j + 1) * columns; at++) {
        double mean = get(sums, at) / weight;
        norm += mean * mean;
      }
      double scale = unit == 0 ? 1 : 1 / Math.sqrt(norm);
      double square = 0;
      if (weight > 0 && Double.isFinite(scale)) {
        for (long at = j * columns; at < (j + 1) * columns; at++) {
          double now = get(sums, at) / weight * scale;
          square += (now - get(centers, at)) * (now - get(centers, at));
          set(centers, at, now);
        }
      }
      set(moves, j, Math.sqrt(square));
    }
  }

  /** Sets each centre's squared norm, and what that lost in rounding. */
  record MeasureCenters(
      long k,
      long columns,
      @Operand(count = "k * columns", type = FLOAT64) Tensor centers,
      @Operand(count = "k", type = FLOAT64) Tensor norms,
      @Operand(count = "k", type = FLOAT64) Tensor normErrors)
      implements Kernel.BlockPerItem {
    @Override
    public void runInJava(long j) {
      double sum = 0;
      double error = 0;
      for (long at = j * columns; at < (j + 1) * columns; at++) {
        double square = get(centers, at) * get(centers, at);
        double more = sum + square;
        error += (Math.max(sum, square) - more) + Math.min(sum, square);
        sum = more;
      }
      set(norms, j, sum);
      set(normErrors, j, error);
    }
  }

  record TransposeCenters(
      long columns,
      long k,
      @Operand(count = "k * columns", type = FLOAT64) Tensor centers,
      @Operand(count = "k * columns", type = FLOAT64) Tensor byColumn)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return k;
    }

    @Override
    public void runInJava(long column) {
      for (long j = 0; j < k; j++) {
        set(byColumn, column * k + j, get(centers, j * columns + column));
      }
    }
  }
}
