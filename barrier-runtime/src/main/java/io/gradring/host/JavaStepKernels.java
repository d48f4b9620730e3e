package io.gradring.host;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.core.StepKernels.NORM;
import static io.gradring.core.StepKernels.SKIPPED_STEPS;
import static io.gradring.core.StepKernels.SQUARE;

import io.gradring.core.Kernel;

/** The kernels in step_kernels.h. */
final class JavaStepKernels {
  private static final int FACTOR = 2;
  private static final int IS_SKIPPED = 3;
  private static final int MEAN_BIAS = 5;
  private static final int ROOT_SQUARE_BIAS = 6;

  private JavaStepKernels() {}

  static void decide(Words a) {
    double norm = a.real(1) * Math.sqrt(a.get(6, SQUARE));
    double applied = (double) a.word(5) - a.get(6, SKIPPED_STEPS);
    a.set(6, SQUARE, 0);
    a.set(6, NORM, norm);
    a.set(6, FACTOR, a.real(1) * (norm > a.real(2) ? a.real(2) / norm : 1));
    a.set(6, IS_SKIPPED, Double.isFinite(norm) ? 0 : 1);
    a.addToTotal(6, SKIPPED_STEPS, a.get(6, IS_SKIPPED));
    a.set(6, MEAN_BIAS, 1 - StrictMath.pow(a.real(3), applied));
    a.set(6, ROOT_SQUARE_BIAS, Math.sqrt(1 - StrictMath.pow(a.real(4), applied)));
  }

  /** One element's step of a kernel that follows the decision. */
  static void follow(Kernel kernel, Words a, long i) {
    if ((state(a, IS_SKIPPED) != 0) != (kernel == Kernel.RESTORE)) {
      return;
    }
    switch (kernel) {
      case CLIP -> a.set(2, i, state(a, FACTOR) * a.get(2, i));
      case RESTORE -> a.set(3, i, a.get(2, i));
      case DESCEND -> a.set(4, i, a.get(4, i) - a.real(2) * a.get(3, i));
      case MOMENTUM -> {
        a.set(5, i, a.real(3) * a.get(5, i) + a.get(4, i));
        a.set(6, i, a.get(6, i) - a.real(2) * a.get(5, i));
      }
      default -> adam(a, i);
    }
  }

  private static void adam(Words a, long i) {
    double gradient = a.get(6, i);
    a.set(7, i, a.real(3) * a.get(7, i) + (1 - a.real(3)) * gradient);
    a.set(8, i, a.real(4) * a.get(8, i) + (1 - a.real(4)) * gradient * gradient);
    double mean = a.get(7, i) / state(a, MEAN_BIAS);
    double root = Math.sqrt(a.get(8, i)) / state(a, ROOT_SQUARE_BIAS);
    a.set(9, i, a.get(9, i) - a.real(2) * mean / (root + a.real(5)));
  }

  private static double state(Words a, int place) {
    return a.get(1, place, FLOAT64);
  }
}
