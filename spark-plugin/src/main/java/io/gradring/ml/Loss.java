package io.gradring.ml;

import java.io.Serializable;

/**
 * What a {@link CustomRegression} minimises, as a function of each row's margin: the features times
 * the coefficients, plus the intercept. It runs on the executors' CPUs.
 *
 * <p>To be saved, or used with checkpoints, it must be a record, or a class with a constructor of
 * no arguments, whose fields can be written as JSON. Loading needs that class.
 */
@FunctionalInterface
public interface Loss extends Serializable {
  /** For each row of a block, sets the loss and its derivative by the margin, both unweighted. */
  void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes);

  /** What the model predicts for a margin. */
  default double predict(double margin) {
    return margin;
  }

  /** False for a loss with kinks, such as the absolute error, which needs another line search. */
  default boolean isSmooth() {
    return true;
  }
}
