package io.gradring.ml.family.linear;

import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.solver.LineSearch;
import java.util.Optional;
import java.util.function.BiFunction;

/** A linear support vector machine. */
public record HingeTask(Penalty penalty, String label, int knownClasses)
    implements LinearTask<LinearModel> {
  @Override
  public RowForm rowForm() {
    return RowForm.of(new Labels(2, "it separates two classes. For more, use OneVsRest"));
  }

  @Override
  public Optional<BiFunction<LinearModel, MergedColumns, LinearModel>> unmerging() {
    return penalty.allowsMergedColumns()
        ? Optional.of((model, columns) -> columns.expand(model))
        : Optional.empty();
  }

  @Override
  public PendingFit<LinearModel> begin(FitContext context) throws BadInputException {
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
