package io.gradring.ml.linear;

import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.MergedColumns;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.loss.MarginLoss;
import io.gradring.ml.solution.LinearModel;
import io.gradring.ml.solver.LineSearch;

/** A linear support vector machine. */
public record HingeTask(Penalty penalty, String label, int knownClasses)
    implements LinearTask<LinearModel> {
  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    LinearProblem.arrange(rows, summary, config, 1);
  }

  @Override
  public boolean takesMergedColumns() {
    return penalty.allowsMergedColumns();
  }

  @Override
  public LinearModel expand(LinearModel model, MergedColumns columns) {
    return columns.expand(model);
  }

  @Override
  public Solving<LinearModel> begin(FitContext context) throws BadInputException {
    int classes = Math.max(knownClasses, context.summary().classWeights().length);
    if (classes != 2) {
      throw new BadInputException(
          "it needs two classes, but the column '%s' has %s"
              .formatted(label, classes == 1 ? "only the label 0.0" : classes + ". Use OneVsRest"));
    }
    return LinearProblem.of(
            context, penalty, 1, 1, MarginLoss.hinge(context.communicator().kernels()))
        .minimise(LinearModel.ofIntercepts(0), LineSearch.WEAK_WOLFE);
  }
}
