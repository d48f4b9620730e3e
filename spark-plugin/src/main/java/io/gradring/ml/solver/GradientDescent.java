package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.solver.SolverCheckpoint.Known;

/** Full-batch steps of one size, as the {@code gd} solver of MLlib's perceptron takes them. */
public final class GradientDescent {
  private GradientDescent() {}

  /** The history has the value before each step, and after the last that is allowed. */
  public static void minimise(
      VectorShards shards, Objective objective, double stepSize, FitRecorder recorder, Tensor x) {
    Kernels kernels = shards.communicator().kernels();
    GlobalSums totals = new GlobalSums(shards, 3);
    Tensor gradient = shards.shard();
    SolverCheckpoint checkpoint = new SolverCheckpoint(shards, recorder);
    int done =
        checkpoint.resume(
            x,
            Known.AT_START,
            at -> {
              objective.evaluate(at, gradient, totals.at(0));
              return totals.take()[0];
            });
    while (true) {
      boolean last = recorder.endsAfter(done);
      objective.evaluate(x, gradient, totals.at(0));
      if (!last) {
        kernels.combine(-stepSize, gradient, 1, x);
      }
      kernels.addDot(gradient, gradient, totals.at(1));
      kernels.addDot(x, x, totals.at(2));
      double[] sums = totals.take();
      if (!Double.isFinite(sums[0] + sums[2])) {
        throw new ArithmeticException("the loss is " + sums[0] + ". Lower stepSize");
      }
      recorder.countPass();
      recorder.record(done++, sums[0]);
      double moved = stepSize * Math.sqrt(sums[1]);
      if (recorder.endsAfter(done - 1L)
          || (done > 1
              && moved < recorder.config().tolerance() * Math.max(1, Math.sqrt(sums[2])))) {
        return;
      }
      checkpoint.saveIfDue(done, x);
    }
  }
}
