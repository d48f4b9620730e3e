package io.gradring.ml.solver;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/**
 * The kernels in bound_kernels.h. An element is held if it lies on a bound, and its gradient does
 * not lead away from that.
 */
final class BoundKernels {
  private BoundKernels() {}

  /**
   * Moves the elements that are not held along the direction, each as far as its bound. Adds the
   * change that the gradient predicts to the total.
   */
  record BoundedStep(
      long n,
      @Operand(count = "n") Tensor lower,
      @Operand(count = "n") Tensor upper,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor direction,
      double length,
      @Operand(count = "n") Tensor to,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double from = get(x, i);
      double slope = get(gradient, i);
      double moved =
          isHeld(from, slope, get(lower, i), get(upper, i))
              ? from
              : from + length * get(direction, i);
      set(to, i, Math.min(Math.max(moved, get(lower, i)), get(upper, i)));
      add(total, 0, slope * (get(to, i) - from));
    }
  }

  /**
   * Follows a step to x. Adds the slope there, of the elements that still move, to the total.
   *
   * @param projected the gradient, with 0 for the elements that are held
   * @param baseline the last gradient, but the new one for the elements that stayed on a bound
   */
  record ProjectGradient(
      long n,
      @Operand(count = "n") Tensor lower,
      @Operand(count = "n") Tensor upper,
      @Operand(count = "n") Tensor x,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor lastX,
      @Operand(count = "n") Tensor lastGradient,
      @Operand(count = "n") Tensor direction,
      @Operand(count = "n") Tensor projected,
      @Operand(count = "n") Tensor baseline,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double at = get(x, i);
      double slope = get(gradient, i);
      boolean onBound = at <= get(lower, i) || at >= get(upper, i);
      set(projected, i, isHeld(at, slope, get(lower, i), get(upper, i)) ? 0 : slope);
      set(baseline, i, onBound && at == get(lastX, i) ? slope : get(lastGradient, i));
      add(total, 0, onBound ? 0 : slope * get(direction, i));
    }
  }

  private static boolean isHeld(double at, double slope, double lower, double upper) {
    return (at <= lower && slope >= 0) || (at >= upper && slope <= 0);
  }
}
