package io.gradring.ml.family.linear;

import io.gradring.Tensor;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.StepRule;
import io.gradring.ml.solver.VectorShards;
import java.util.stream.IntStream;

/** A linear model's objective over all ranks' rows, ready to be minimised. */
final class LinearProblem {
  final FitContext context;
  final PackedRows rows;
  final StandardizedSpace space;
  final Penalty penalty;
  final VectorShards shards;
  final LinearObjective objective;

  LinearProblem(
      FitContext context,
      PackedRows rows,
      StandardizedSpace space,
      Penalty penalty,
      MarginLoss loss) {
    this.context = context;
    this.rows = rows;
    this.space = space;
    this.penalty = penalty;
    this.shards = new VectorShards(context.communicator(), space.length());
    this.objective = new LinearObjective(context, rows, shards, space, penalty, loss);
  }

  /** Arranges rows for {@link #of}. This is a collective call. */
  static void arrange(RowStore rows, DataSummary summary, SolverConfig config, int width) {
    // A checkpoint's position must not depend on where the rows happen to lie.
    if (config.folder() == null) {
      rows.dropConstantColumns(summary.featureMoments());
    }

    // Each row has its margins, and a 1 that sums them.
    rows.joinDenseChunks((width + 1L) * rows.type().bytes());
  }

  /** The problem in the space of MLlib's iterative solvers. */
  static LinearProblem of(
      FitContext context, Penalty penalty, int width, double labelScale, MarginLoss loss) {
    return new LinearProblem(
        context, context.rows(), space(context, penalty, width, labelScale), penalty, loss);
  }

  /** The same, for {@link #minimiseWithin} these bounds. */
  static LinearProblem bounded(
      FitContext context, Penalty penalty, int width, Bounds bounds, MarginLoss loss) {
    StandardizedSpace space = space(context, penalty, width, 1);
    return new LinearProblem(
        context,
        context.rows(),
        bounds.limitsIntercepts(width) ? space.uncentred() : space,
        penalty,
        loss);
  }

  static StandardizedSpace space(
      FitContext context, Penalty penalty, int width, double labelScale) {
    warnOfConstantFeatures(context, penalty);
    ColumnMoments moments = context.summary().featureMoments();
    int[] features =
        context.rows().keptFeatures().orElseGet(() -> StandardizedSpace.allFeatures(moments));
    return new StandardizedSpace(moments, true, width, penalty.intercept(), labelScale, features);
  }

  /** Other libraries let such a feature stand in for the intercept. */
  static void warnOfConstantFeatures(FitContext context, Penalty penalty) {
    ColumnMoments moments = context.summary().featureMoments();
    IntStream.range(0, penalty.intercept() ? 0 : moments.means().length)
        .filter(feature -> moments.variances()[feature] == 0 && moments.means()[feature] != 0)
        .findFirst()
        .ifPresent(
            feature ->
                context
                    .recorder()
                    .warn(
                        "feature %d never varies, so its coefficient is 0. If it is meant as an intercept, set fitIntercept to true"
                            .formatted(feature)));
  }

  PendingFit<LinearModel> minimise(LinearModel start, LineSearch lineSearch) {
    return minimise(
        start,
        penalty.hasL1()
            ? StepRule.withinOrthant(
                shards.shard(
                    i ->
                        i < space.coefficients()
                            ? penalty.l1(space.deviations[i / space.width])
                            : 0))
            : StepRule.straight(lineSearch));
  }

  PendingFit<LinearModel> minimiseWithin(Bounds bounds, LinearModel start) {
    Tensor lower = shards.shard(i -> space.boundOf(i, bounds::lower));
    Tensor upper = shards.shard(i -> space.boundOf(i, bounds::upper));
    // Scaling back may round past a bound.
    return minimise(space.clamp(start, bounds), StepRule.withinBounds(shards, lower, upper))
        .then(model -> space.clamp(model, bounds));
  }

  private PendingFit<LinearModel> minimise(LinearModel start, StepRule rule) {
    double[] first = space.toSolver(start);
    QuasiNewton solver = new QuasiNewton(shards, objective, rule, context.recorder());
    solver.begin(shards.shard(i -> first[i]));
    return new PendingFit<>(
        new PendingFit.Solver(solver, objective),
        () -> space.toModel(shards.gather(solver.position())));
  }
}
