package io.gradring.ml.family.linear;

import io.gradring.kernel.Kernels;
import io.gradring.ml.family.loss.MarginLoss;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.Workload;
import io.gradring.ml.solver.LineSearch;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Binomial or multinomial logistic regression.
 *
 * @param family auto, binomial or multinomial
 * @param knownClasses from the label's metadata, or 0
 * @param thresholds how many there are, or 0
 */
public record LogisticTask(
    Penalty penalty,
    String family,
    int knownClasses,
    int thresholds,
    @Nullable LinearModel initial,
    Bounds bounds)
    implements LinearTask<LogisticSolution> {
  public static final int MAX_CLASSES = 100_000;

  @Override
  public int width(DataSummary summary) {
    int classes = classes(summary);
    return isMultinomial(classes) ? classes : 1;
  }

  @Override
  public Workload workload(InputSize input) {
    int classes = Math.max(knownClasses, (int) input.largestLabel() + 1);
    return Workload.perFeature(input, isMultinomial(classes) ? classes : 1);
  }

  @Override
  public RowForm rowForm() {
    if (family.equals("binomial") && knownClasses != 1) {
      return RowForm.of(
          new Labels(
              2, "the family is binomial. For more classes, set family to multinomial or auto"));
    } else if (knownClasses > 0) {
      return RowForm.of(
          new Labels(
              knownClasses,
              "the column's metadata gives " + knownClasses + " classes. Index the labels again"));
    }
    return RowForm.of(
        new Labels(
            MAX_CLASSES,
            "a model has at most so many classes. A StringIndexer numbers them from 0"));
  }

  @Override
  public Optional<BiFunction<LogisticSolution, MergedColumns, LogisticSolution>> unmerging() {
    return penalty.allowsMergedColumns() && initial == null && bounds.isEmpty()
        ? Optional.of(
            (model, columns) ->
                new LogisticSolution(
                    columns.expand(model.linear()), model.classes(), model.isMultinomial()))
        : Optional.empty();
  }

  @Override
  public PendingFit<LogisticSolution> begin(FitContext context) throws BadInputException {
    double[] seen = context.summary().classWeights();
    int classes = classes(context.summary());
    boolean multinomial = isMultinomial(classes);
    if (thresholds > 0 && thresholds != classes) {
      throw new BadInputException(
          "there are " + classes + " classes, but " + thresholds + " thresholds");
    }
    int width = width(context.summary());
    boolean oneClass = Arrays.stream(seen).filter(weight -> weight > 0).count() == 1;
    Optional<String> conflict =
        bounds.isEmpty()
            ? Optional.empty()
            : bounds.conflictWith(width, context.summary().columns());
    if (conflict.isPresent()) {
      throw new BadInputException(conflict.get());
    }
    boolean certain = oneClass && penalty.intercept() && bounds.isEmpty();
    if (oneClass) {
      context
          .recorder()
          .warn(
              "every label is %d, so %s"
                  .formatted(
                      seen.length - 1,
                      certain
                          ? "the model predicts that for every row"
                          : "the solver may not converge"));
    }
    PendingFit<LinearModel> fit =
        certain
            ? PendingFit.solved(
                certainOf(seen.length - 1, context.summary().columns(), width, multinomial))
            : train(context, Arrays.copyOf(seen, Math.max(2, classes)), width, multinomial);
    return fit.then(model -> new LogisticSolution(model, classes, multinomial));
  }

  private int classes(DataSummary summary) {
    return Math.max(knownClasses, summary.classWeights().length);
  }

  private boolean isMultinomial(int classes) {
    return family.equals("multinomial") || (family.equals("auto") && classes > 2);
  }

  private static LinearModel certainOf(int label, int columns, int width, boolean multinomial) {
    double[] intercepts = new double[width];
    intercepts[multinomial ? label : 0] =
        multinomial || label == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    return new LinearModel(new double[columns * width], intercepts);
  }

  private PendingFit<LinearModel> train(
      FitContext context, double[] classWeights, int width, boolean multinomial) {
    LinearModel start = start(context, classWeights, width, multinomial);
    Kernels kernels = context.communicator().kernels();
    MarginLoss loss = multinomial ? MarginLoss.softmax(kernels) : MarginLoss.logistic(kernels);
    if (!bounds.isEmpty()) {
      // Centring the classes, as below, could leave the bounds.
      return LinearProblem.bounded(context, penalty, width, bounds, loss)
          .minimiseWithin(bounds, start);
    }
    PendingFit<LinearModel> fit =
        LinearProblem.of(context, penalty, width, 1, loss).minimise(start, LineSearch.STRONG_WOLFE);
    return multinomial ? fit.then(this::centreClasses) : fit;
  }

  /** Adding a constant to every class changes no probability, and only a penalty pins it down. */
  private LinearModel centreClasses(LinearModel model) {
    int width = model.intercepts().length;
    int columns = model.coefficients().length / width;
    centre(model.intercepts(), 0, 1, width);
    for (int column = 0; penalty.regParam() == 0 && column < columns; column++) {
      centre(model.coefficients(), column, columns, width);
    }
    return model;
  }

  private LinearModel start(
      FitContext context, double[] classWeights, int width, boolean multinomial) {
    int columns = context.summary().columns();
    if (initial != null) {
      if (initial.intercepts().length == width
          && initial.coefficients().length == columns * width) {
        return initial;
      }
      context
          .recorder()
          .warn(
              "the initial model does not have the data's %d x %d coefficients, and is ignored"
                  .formatted(width, columns));
    }
    return prior(classWeights, width, multinomial);
  }

  /** The log odds of the classes. */
  private LinearModel prior(double[] classWeights, int width, boolean multinomial) {
    double[] intercepts = new double[width];
    if (penalty.intercept() && multinomial) {
      Arrays.setAll(intercepts, k -> Math.log1p(classWeights[k]));
      centre(intercepts, 0, 1, width);
    } else if (penalty.intercept() && classWeights[0] > 0 && classWeights[1] > 0) {
      intercepts[0] = Math.log(classWeights[1] / classWeights[0]);
    }
    return LinearModel.ofIntercepts(intercepts);
  }

  private static void centre(double[] values, int first, int stride, int count) {
    double mean =
        IntStream.range(0, count).mapToDouble(k -> values[first + k * stride]).sum() / count;
    for (int k = 0; k < count; k++) {
      values[first + k * stride] -= mean;
    }
  }
}
