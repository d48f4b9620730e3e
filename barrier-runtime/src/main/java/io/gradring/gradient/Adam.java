package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.Tensor;
import io.gradring.core.Kernels;

/** Internal. Adam with its usual constants, whose moments stay beside the weights. */
public final class Adam {
  private static final double BETA1 = 0.9;
  private static final double BETA2 = 0.999;
  private static final double EPSILON = 1e-8;

  private final Kernels kernels;
  private final Tensor weights;
  private final Tensor mean;
  private final Tensor square;

  public Adam(Communicator communicator, Tensor weights) {
    this.kernels = Kernels.of(communicator);
    this.weights = weights;
    this.mean = communicator.tensor(weights.type(), weights.count());
    this.square = communicator.tensor(weights.type(), weights.count());
  }

  public Tensor mean() {
    return mean;
  }

  public Tensor square() {
    return square;
  }

  /** Takes step {@code number}, counted from 1. */
  public void step(long number, double rate, Tensor gradient) {
    // StrictMath: every rank must get the same bits, whatever its CPU.
    double meanBias = 1 - StrictMath.pow(BETA1, (double) number);
    double rootSquareBias = Math.sqrt(1 - StrictMath.pow(BETA2, (double) number));
    kernels.adam(
        rate * rootSquareBias / meanBias,
        BETA1,
        BETA2,
        EPSILON * rootSquareBias,
        gradient,
        mean,
        square,
        weights);
  }
}
