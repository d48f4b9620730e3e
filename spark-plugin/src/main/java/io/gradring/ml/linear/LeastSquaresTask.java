package io.gradring.ml.linear;

import io.gradring.core.Kernel;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.data.Moments;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Task;
import java.util.Optional;

/**
 * Linear regression. It returns the coefficients, the intercept, and the diagonal that MLlib's
 * summary takes standard errors from, which is one zero where there are none.
 *
 * @param solver auto, normal or l-bfgs
 */
public record LeastSquaresTask(Penalty penalty, String solver, String label) implements Task {
  private static final int MOST_NORMAL_FEATURES = 4096;

  @Override
  public double[][] run(Site site) throws BadInput {
    int columns = site.summary().columns();
    if (solver.equals("normal") && columns > MOST_NORMAL_FEATURES) {
      throw new BadInput(
          "the solver 'normal' takes at most %d features, not %d. Use 'l-bfgs'"
              .formatted(MOST_NORMAL_FEATURES, columns));
    }
    // MLlib's two solvers differ in this, and so in what a regParam means.
    boolean normal = !solver.equals("l-bfgs") && columns <= MOST_NORMAL_FEATURES;
    Moments.Columns labels = site.summary().takeLabelMoments(site.communicator());
    double mean = labels.means()[0];
    double deviation = labels.deviation(0, !normal);
    if (deviation == 0 && (penalty.intercept() || mean == 0)) {
      return new double[][] {new double[columns], {mean}, {0}};
    } else if (deviation == 0 && penalty.regParam() > 0) {
      throw new BadInput(
          "the column '%s' holds only %s, so regParam has no scale. Set it to 0, or fitIntercept to true"
              .formatted(label, mean));
    }
    double scale = deviation > 0 ? deviation : Math.abs(mean);
    LinearProblem problem = problem(site, scale, normal);
    LinearModel start = LinearModel.ofIntercepts(mean);
    Optional<double[][]> direct =
        normal && !penalty.hasL1() ? new NormalEquations(problem).solve(start) : Optional.empty();
    return direct.orElseGet(
        () -> {
          LinearModel model = problem.minimise(start, LineSearch.STRONG_WOLFE);
          return new double[][] {model.coefficients(), model.intercepts(), {0}};
        });
  }

  private LinearProblem problem(Site site, double labelScale, boolean normal) throws BadInput {
    MarginLoss loss = MarginLoss.of(site.communicator(), Kernel.SQUARED_LOSS);
    Penalty scaled = penalty.dividedBy(labelScale);
    if (!normal) {
      return LinearProblem.of(site, scaled, 1, labelScale, loss);
    }
    // The equations square the condition number, which float32 could not bear.
    site.rows().widenChunks();
    Moments.Columns moments = site.summary().takeFeatureMoments(site.communicator());
    Coordinates space =
        new Coordinates(
            moments, false, 1, penalty.intercept(), labelScale, Coordinates.allFeatures(moments));
    return new LinearProblem(site, space, scaled, loss);
  }
}
