package io.gradring.ml.linear;

import io.gradring.core.Kernel;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Task;

/** A linear support vector machine. It returns the coefficients and the intercept. */
public record HingeTask(Penalty penalty, String label, int knownClasses) implements Task {
  @Override
  public double[][] run(Site site) throws BadInput {
    int classes = Math.max(knownClasses, site.summary().classWeights().length);
    if (classes != 2) {
      throw new BadInput(
          "it needs two classes, but the column '%s' has %s"
              .formatted(label, classes == 1 ? "only the label 0.0" : classes + ". Use OneVsRest"));
    }
    LinearModel model =
        LinearProblem.of(site, penalty, 1, 1, MarginLoss.of(site.communicator(), Kernel.HINGE_LOSS))
            .minimise(LinearModel.ofIntercepts(0), LineSearch.WEAK_WOLFE);
    return new double[][] {model.coefficients(), model.intercepts()};
  }
}
