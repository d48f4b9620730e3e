package io.gradring.ml.family.linear;

import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.solver.GlobalSums;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;

/** Lets the benchmarks evaluate logistic regression's objective at one point, with no solver. */
public final class LogisticPass {
  private final LinearProblem problem;
  private final double[] point;
  private final Tensor x;
  private final Tensor gradient;
  private final GlobalSums totals;
  private final Tensor loss;

  /** The model's last element is the intercept. */
  public LogisticPass(
      InternalCommunicator comm, RowStore store, DataSummary summary, double[] model)
      throws BadInputException {
    SolverConfig config = new SolverConfig(1, 0, null, 0, FitIdentity.NONE);
    LinearProblem.arrange(store, summary, config, 1);
    FitContext context =
        new FitContext(
            comm,
            store.seal(),
            summary,
            new FitRecorder(comm, config, summary),
            Optional.empty(),
            size -> {});
    MarginLoss logistic = MarginLoss.logistic(context.communicator().kernels());
    int columns = model.length - 1;
    problem = LinearProblem.of(context, new Penalty(0, 0, true, true), 1, 1, logistic);
    point =
        problem.space.toSolver(
            new LinearModel(Arrays.copyOf(model, columns), new double[] {model[columns]}));
    x = problem.shards.shard(i -> point[i]);
    gradient = problem.shards.shard();
    totals = new GlobalSums(problem.shards, 1);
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
