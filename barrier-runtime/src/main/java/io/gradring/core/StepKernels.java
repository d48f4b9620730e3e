package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;

/**
 * The end of a gradient step, under the rules of {@link Kernels}. One kernel decides the step, and
 * the others read its decision from the state, so the host need not learn of it. After a decision
 * to skip, only {@link #restore} does anything.
 */
public final class StepKernels {
  /** The places in the float64 state, as in step_kernels.h. */
  public static final int SQUARE = 0;

  public static final int NORM = 1;
  public static final int SKIPPED_STEPS = 4;
  public static final int STATE_COUNT = 7;

  private final Tensors tensors;
  private final Tensor state;

  /** {@code state} starts as zeros. */
  public StepKernels(Communicator communicator, Tensor state) {
    this.tensors = Internals.tensors(communicator);
    this.state = state;
  }

  /**
   * Takes {@code postScale} times the root of the state's square as the norm, and clears that
   * square. The step is skipped if the norm is not finite.
   *
   * @param number of this step, from 1. Adam's bias corrections leave out the state's skipped ones
   */
  public void decide(double postScale, double clipNorm, double beta1, double beta2, long number) {
    new Launch(tensors, Kernel.DECIDE_STEP, state)
        .word(1)
        .real(postScale)
        .real(clipNorm)
        .real(beta1)
        .real(beta2)
        .word(number)
        .tensor(state, STATE_COUNT)
        .run();
  }

  /** Applies the post-scale, and scales the gradient down to the clipping norm. */
  public void clip(Tensor gradient) {
    run(over(Kernel.CLIP, gradient), gradient);
  }

  /** live = copy, if the step is skipped. */
  public void restore(Tensor copy, Tensor live) {
    run(over(Kernel.RESTORE, copy), copy, live);
  }

  /** weights -= rate gradient. */
  public void descend(double rate, Tensor gradient, Tensor weights) {
    run(over(Kernel.DESCEND, gradient).real(rate), gradient, weights);
  }

  /** velocity = momentum velocity + gradient, and then weights -= rate velocity. */
  public void momentum(
      double rate, double momentum, Tensor gradient, Tensor velocity, Tensor weights) {
    run(over(Kernel.MOMENTUM, gradient).real(rate).real(momentum), gradient, velocity, weights);
  }

  public void adam(
      double rate,
      double beta1,
      double beta2,
      double epsilon,
      Tensor gradient,
      Tensor mean,
      Tensor square,
      Tensor weights) {
    Launch launch = over(Kernel.ADAM, gradient).real(rate).real(beta1).real(beta2).real(epsilon);
    run(launch, gradient, mean, square, weights);
  }

  private Launch over(Kernel kernel, Tensor first) {
    return new Launch(tensors, kernel, first)
        .word(first.count())
        .tensor(state, DataType.FLOAT64, STATE_COUNT);
  }

  private static void run(Launch launch, Tensor... operands) {
    for (Tensor operand : operands) {
      launch.tensor(operand, operands[0].count());
    }
    launch.run();
  }
}
