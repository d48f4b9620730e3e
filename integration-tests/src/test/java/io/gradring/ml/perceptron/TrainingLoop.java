package io.gradring.ml.perceptron;

import io.gradring.ml.solver.Task.Site;

/** Lets the benchmarks time the training loop apart from its allocations. */
public final class TrainingLoop {
  private TrainingLoop() {}

  public static Runnable prepare(Site site, MiniBatchTask task) {
    return new Training(site, task)::run;
  }
}
