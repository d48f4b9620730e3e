package io.gradring.ml.solver;

import io.gradring.ml.fit.FitRecorder;
import java.util.Collections;
import java.util.List;

/** When a quasi-Newton solver stops: the rules of the solvers that MLlib uses. */
final class Convergence {
  /** How many iterations' values must lie within the tolerance. */
  private static final int PATIENCE = 20;

  private static final double LEVEL_GRADIENT = 1e-8;

  private Convergence() {}

  static void requireFiniteStart(double value, double gradientNorm) {
    if (!Double.isFinite(value + gradientNorm)) {
      throw new ArithmeticException(
          "at the start the objective is %s, and its gradient's norm %s. Scale the features and labels down"
              .formatted(value, gradientNorm));
    }
  }

  static boolean isReached(FitRecorder recorder, double value, double gradientNorm) {
    List<Double> history = recorder.history();
    double tolerance = recorder.config().tolerance();
    return gradientNorm <= Math.max(tolerance * Math.abs(value), LEVEL_GRADIENT)
        || (history.size() > PATIENCE
            && Collections.max(history.subList(history.size() - PATIENCE, history.size())) - value
                <= tolerance * Math.abs(history.get(0)));
  }
}
