package io.gradring.ml.linear;

import io.gradring.Tensor;
import io.gradring.core.Kernel;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.Task.Site;
import io.gradring.ml.solver.Totals;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Lets the benchmarks evaluate logistic regression's objective at one point, with no solver. */
public final class LogisticPass {
  private final LinearProblem problem;
  private final double[] point;
  private final Tensor x;
  private final Tensor gradient;
  private final Totals totals;
  private final Tensor loss;

  /** The model's last element is the intercept. */
  public LogisticPass(Site site, double[] model) throws BadInput {
    MarginLoss logistic = MarginLoss.of(site.communicator(), Kernel.LOGISTIC_LOSS);
    int columns = model.length - 1;
    problem = LinearProblem.of(site, new Penalty(0, 0, true, true), 1, 1, logistic);
    point =
        problem.space.toSolver(
            new LinearModel(Arrays.copyOf(model, columns), new double[] {model[columns]}));
    x = problem.shards.shard(i -> point[i]);
    gradient = problem.shards.shard();
    totals = new Totals(site.communicator(), 1);
    loss = totals.at(0);
  }

  public void queue() {
    problem.objective.evaluate(x, gradient, loss);
  }

  /** The sum of the losses of the passes since the last call. */
  public double takeLoss() {
    return totals.take()[0];
  }

  /** The dot product of the last gradient and the model, which standardising does not change. */
  public double slope() {
    double[] values = problem.shards.gather(gradient);
    return IntStream.range(0, values.length).mapToDouble(i -> values[i] * point[i]).sum();
  }
}
