package io.gradring.ml.family.perceptron;

import io.gradring.ml.run.task.FitContext;

/** Lets the benchmarks time the training loop apart from its allocations. */
public final class TrainingLoop {
  private TrainingLoop() {}

  public static Runnable prepare(FitContext context, MiniBatchTask task) {
    return new MiniBatchTraining(context, task, context.rows())::run;
  }
}
