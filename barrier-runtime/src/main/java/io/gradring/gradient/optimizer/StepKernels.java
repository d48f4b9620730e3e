package io.gradring.gradient.optimizer;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/**
 * The kernels in step_kernels.h. {@link DecideStep} decides a step, and the others read its
 * decision from the state, so the host need not wait for it. After a decision to skip, only {@link
 * Restore} does anything.
 */
public final class StepKernels {
  // The places in the float64 state, which starts as zeros.
  public static final int SQUARE = 0;
  static final int NORM = 1;
  private static final int FACTOR = 2;
  private static final int IS_SKIPPED = 3;
  static final int SKIPPED_STEPS = 4;
  private static final int MEAN_BIAS = 5;
  private static final int ROOT_SQUARE_BIAS = 6;
  public static final int STATE_COUNT = 7;

  static final String STATE = "" + STATE_COUNT;

  private StepKernels() {}

  /**
   * Takes {@code postScale} times the root of the state's square as the norm, and clears that
   * square. The step is skipped if the norm is not finite.
   *
   * @param number of this step, from 1. Adam's bias corrections leave out the state's skipped ones
   */
  record DecideStep(
      long one,
      double postScale,
      double clipNorm,
      double beta1,
      double beta2,
      long number,
      @Operand(count = STATE, type = FLOAT64) Tensor state)
      implements Kernel {
    @Override
    public void runInJava(long item) {
      double norm = postScale * Math.sqrt(get(state, SQUARE));
      double applied = (double) number - get(state, SKIPPED_STEPS);
      set(state, SQUARE, 0);
      set(state, NORM, norm);
      set(state, FACTOR, postScale * (norm > clipNorm ? clipNorm / norm : 1));
      set(state, IS_SKIPPED, Double.isFinite(norm) ? 0 : 1);
      add(state, SKIPPED_STEPS, get(state, IS_SKIPPED));
      set(state, MEAN_BIAS, 1 - StrictMath.pow(beta1, applied));
      set(state, ROOT_SQUARE_BIAS, Math.sqrt(1 - StrictMath.pow(beta2, applied)));
    }
  }

  /** Applies the post-scale, and scales the gradient down to the clipping norm. */
  record Clip(
      long n,
      @Operand(count = STATE, type = FLOAT64) Tensor state,
      @Operand(count = "n") Tensor gradient)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (!isSkipped(state)) {
        set(gradient, i, get(state, FACTOR) * get(gradient, i));
      }
    }
  }

  /** live = copy, if the step is skipped. */
  record Restore(
      long n,
      @Operand(count = STATE, type = FLOAT64) Tensor state,
      @Operand(count = "n") Tensor copy,
      @Operand(count = "n") Tensor live)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (isSkipped(state)) {
        set(live, i, get(copy, i));
      }
    }
  }

  /** weights -= rate gradient. */
  record Descend(
      long n,
      @Operand(count = STATE, type = FLOAT64) Tensor state,
      double rate,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor weights)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (!isSkipped(state)) {
        add(weights, i, -rate * get(gradient, i));
      }
    }
  }

  /** velocity = momentum velocity + gradient, and then weights -= rate velocity. */
  record Momentum(
      long n,
      @Operand(count = STATE, type = FLOAT64) Tensor state,
      double rate,
      double momentum,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor velocity,
      @Operand(count = "n") Tensor weights)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (!isSkipped(state)) {
        set(velocity, i, momentum * get(velocity, i) + get(gradient, i));
        add(weights, i, -rate * get(velocity, i));
      }
    }
  }

  record Adam(
      long n,
      @Operand(count = STATE, type = FLOAT64) Tensor state,
      double rate,
      double beta1,
      double beta2,
      double epsilon,
      @Operand(count = "n") Tensor gradient,
      @Operand(count = "n") Tensor mean,
      @Operand(count = "n") Tensor square,
      @Operand(count = "n") Tensor weights)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (!isSkipped(state)) {
        double slope = get(gradient, i);
        set(mean, i, beta1 * get(mean, i) + (1 - beta1) * slope);
        set(square, i, beta2 * get(square, i) + (1 - beta2) * slope * slope);
        double unbiasedMean = get(mean, i) / get(state, MEAN_BIAS);
        double root = Math.sqrt(get(square, i)) / get(state, ROOT_SQUARE_BIAS);
        add(weights, i, -rate * unbiasedMean / (root + epsilon));
      }
    }
  }

  private static boolean isSkipped(Tensor state) {
    return get(state, IS_SKIPPED) != 0;
  }
}
