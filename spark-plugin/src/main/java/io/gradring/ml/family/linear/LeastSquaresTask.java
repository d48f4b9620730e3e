package io.gradring.ml.family.linear;

import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.solver.LineSearch;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Linear regression.
 *
 * @param solver auto, normal or l-bfgs
 */
public record LeastSquaresTask(Penalty penalty, String solver, String label)
    implements LinearTask<LeastSquaresSolution> {
  private static final int MAX_NORMAL_FEATURES = 4096;

  /** As in MLlib, the normal equations can fit an intercept alone. */
  @Override
  public void checkColumns(String features, int columns) throws BadInputException {
    if (!penalty.intercept() || solver.equals("l-bfgs")) {
      LinearTask.super.checkColumns(features, columns);
    }
  }

  @Override
  public RowForm rowForm() {
    return RowForm.of(Labels.REAL);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    if (usesNormalEquations(summary)) {
      // A row is widened to float64, and has a margin and a 1.
      long widening = (summary.columns() + 2L) * (Double.BYTES - rows.type().bytes());
      rows.joinDenseChunks(widening + 2 * Double.BYTES);
    } else {
      LinearProblem.arrange(rows, summary, config, 1);
    }
  }

  @Override
  public boolean sharesRowsWith(FitTask<?> other) {
    return other instanceof LeastSquaresTask task
        && task.solver.equals("l-bfgs") == solver.equals("l-bfgs");
  }

  @Override
  public PendingFit<LeastSquaresSolution> begin(FitContext context) throws BadInputException {
    return beginAll(List.of(this), List.of(context)).get(0);
  }

  /** They share one Gram matrix. */
  @Override
  public List<PendingFit<LeastSquaresSolution>> beginAll(
      List<LinearTask<LeastSquaresSolution>> tasks, List<FitContext> contexts)
      throws BadInputException {
    List<PendingFit<LeastSquaresSolution>> fits = new ArrayList<>();
    try (GramMatrix gram = new GramMatrix(contexts.get(0))) {
      for (int i = 0; i < tasks.size(); i++) {
        fits.add(((LeastSquaresTask) tasks.get(i)).begin(contexts.get(i), gram));
      }
    }
    return fits;
  }

  private PendingFit<LeastSquaresSolution> begin(FitContext context, GramMatrix gram)
      throws BadInputException {
    int columns = context.summary().columns();
    if (solver.equals("normal") && columns > MAX_NORMAL_FEATURES) {
      throw new BadInputException(
          "the solver 'normal' takes at most %d features, not %d. Use 'l-bfgs'"
              .formatted(MAX_NORMAL_FEATURES, columns));
    }
    // MLlib's two solvers differ in this, and so in what a regParam means.
    boolean normal = usesNormalEquations(context.summary());
    ColumnMoments labels = context.summary().labelMoments();
    double mean = labels.means()[0];
    double deviation = labels.deviation(0, !normal);
    if (deviation == 0 && fitsConstantLabel(context, penalty, label)) {
      return PendingFit.solved(LeastSquaresSolution.constant(columns, mean));
    }
    if (columns == 0) {
      double[] inverse = {penalty.hasL1() ? 0 : 1 / context.summary().weight()};
      LinearModel model = new LinearModel(new double[0], new double[] {mean});
      return PendingFit.solved(new LeastSquaresSolution(model, inverse));
    }
    double scale = deviation > 0 ? deviation : Math.abs(mean);
    LinearProblem problem = problem(context, scale, normal);
    LinearModel start = LinearModel.ofIntercepts(mean);
    Optional<LeastSquaresSolution> direct =
        normal && !penalty.hasL1()
            ? new NormalEquations(problem, gram).solve(start)
            : Optional.empty();
    if (normal && !penalty.hasL1() && direct.isEmpty()) {
      context
          .recorder()
          .warn(
              "the normal equations are singular, as some features are constant or depend on"
                  + " others. L-BFGS fits the model, with no standard errors. Drop those features,"
                  + " or raise regParam");
    }
    return direct
        .map(PendingFit::solved)
        .orElseGet(
            () -> problem.minimise(start, LineSearch.STRONG_WOLFE).then(LeastSquaresSolution::new));
  }

  /** Whether the intercept alone fits a label that never varies, with no training. */
  static boolean fitsConstantLabel(FitContext context, Penalty penalty, String label)
      throws BadInputException {
    double mean = context.summary().labelMoments().means()[0];
    String finding = "the column '%s' holds only %s".formatted(label, mean);
    if (penalty.intercept() || mean == 0) {
      context.recorder().warn(finding + ", so the model predicts that for every row");
      return true;
    } else if (penalty.regParam() > 0) {
      throw new BadInputException(
          finding + ", so regParam has no scale. Set it to 0, or fitIntercept to true");
    }
    context
        .recorder()
        .warn(finding + ", which only an intercept fits well. Set fitIntercept to true");
    return false;
  }

  private boolean usesNormalEquations(DataSummary summary) {
    return !solver.equals("l-bfgs") && summary.columns() <= MAX_NORMAL_FEATURES;
  }

  private LinearProblem problem(FitContext context, double labelScale, boolean normal) {
    MarginLoss loss = MarginLoss.squared(context.communicator().kernels());
    Penalty scaled = penalty.dividedBy(labelScale);
    if (!normal) {
      return LinearProblem.of(context, scaled, 1, labelScale, loss);
    }

    LinearProblem.warnOfConstantFeatures(context, penalty);
    ColumnMoments moments = context.summary().featureMoments();
    StandardizedSpace space =
        new StandardizedSpace(
            moments,
            false,
            1,
            penalty.intercept(),
            labelScale,
            StandardizedSpace.allFeatures(moments));
    // The equations square the condition number, which is too much for float32.
    return new LinearProblem(context, context.rows().asFloat64(), space, scaled, loss);
  }
}
