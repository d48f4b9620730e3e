package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.StepRule;
import io.gradring.ml.solver.VectorShards;

/**
 * Linear regression under the Huber loss. The scale of the errors, sigma, is fitted too: it follows
 * the intercept in the solver's vector.
 */
public record HuberTask(Penalty penalty, double epsilon, String label)
    implements FitTask<LeastSquaresSolution> {
  /** Errors are divided by sigma. */
  private static final double MIN_SIGMA = 1e-100;

  @Override
  public RowForm rowForm() {
    return RowForm.of(Labels.REAL);
  }

  @Override
  public Workload workload(InputSize input) {
    return Workload.perFeature(input, 1);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    LinearProblem.arrange(rows, summary, config, 1);
  }

  @Override
  public LeastSquaresSolution run(FitContext context) throws BadInputException {
    ColumnMoments labels = context.summary().labelMoments();
    double mean = labels.means()[0];
    if (labels.deviation(0, true) == 0
        && LeastSquaresTask.fitsConstantLabel(context, penalty, label)) {
      return LeastSquaresSolution.constant(context.summary().columns(), mean);
    }
    // In units of the first errors, the solver's path does not depend on the label's own.
    double unit = Math.hypot(labels.deviation(0, false), penalty.intercept() ? 0 : mean);
    StandardizedSpace space = LinearProblem.space(context, penalty, 1, unit);
    int sigma = space.length();
    VectorShards shards = new VectorShards(context.communicator(), sigma + 1);
    double[] first = space.toSolver(LinearModel.ofIntercepts(mean));
    Tensor x = shards.shard(i -> i == sigma ? 1 : first[i]);
    StepRule rule =
        StepRule.withinBounds(
            shards,
            shards.shard(i -> i == sigma ? MIN_SIGMA : Double.NEGATIVE_INFINITY),
            shards.shard(i -> Double.POSITIVE_INFINITY));
    new QuasiNewton(shards, objective(context, shards, space), rule, context.recorder())
        .minimise(x);
    double[] solved = shards.gather(x);
    return new LeastSquaresSolution(space.toModel(solved), solved[sigma] * unit);
  }

  /** The objective has MLlib's value, in the label's own units. */
  private Objective objective(FitContext context, VectorShards shards, StandardizedSpace space) {
    InternalCommunicator communicator = context.communicator();
    Kernels kernels = communicator.kernels();
    double unit = space.labelScale;
    Tensor sigma = communicator.tensor(DataType.FLOAT64, 1);
    Tensor sums = communicator.tensor(DataType.FLOAT64, 2);
    // A linear objective divides by the unit's square, as least squares needs. This undoes that.
    MarginLoss loss =
        (offset, labels, weights, scale, z, total) ->
            kernels.launch(
                new LinearKernels.HuberLoss(
                    z.count(),
                    offset,
                    labels,
                    weights,
                    scale * unit * unit,
                    epsilon,
                    sigma,
                    z,
                    sums));
    Objective linear =
        new LinearObjective(
            context, context.rows(), shards, space, penalty.dividedBy(1 / (unit * unit)), loss);
    return (x, gradient, total) -> {
      shards.queueBroadcast(x, space.length(), sigma);
      kernels.scale(unit, sigma);
      kernels.fill(sums, 0);
      linear.evaluate(x, gradient, total);
      communicator.allReduceOnStream(sums, Op.SUM);
      // The shard that has sigma also takes the loss as its term.
      shards
          .element(gradient, space.length())
          .ifPresent(
              slope -> {
                kernels.combine(1, sums.slice(0, 1), 1, total);
                kernels.combine(unit, sums.slice(1, 1), 0, slope);
              });
    };
  }
}
