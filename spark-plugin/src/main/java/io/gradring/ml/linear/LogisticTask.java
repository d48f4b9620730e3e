package io.gradring.ml.linear;

import io.gradring.core.Kernel;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Task;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Binomial or multinomial logistic regression. It returns the coefficients, the intercepts, and the
 * number of classes beside 1 if they are multinomial.
 *
 * @param family auto, binomial or multinomial
 * @param knownClasses from the label's metadata, or 0
 * @param thresholds how many there are, or 0
 */
public record LogisticTask(
    Penalty penalty, String family, int knownClasses, int thresholds, @Nullable LinearModel initial)
    implements Task {
  @Override
  public double[][] run(Site site) throws BadInput {
    double[] seen = site.summary().classWeights();
    int classes = Math.max(knownClasses, seen.length);
    boolean multinomial = family.equals("multinomial") || (family.equals("auto") && classes > 2);
    if (thresholds > 0 && thresholds != classes) {
      throw new BadInput("there are " + classes + " classes, but " + thresholds + " thresholds");
    }
    int width = multinomial ? classes : 1;
    LinearProblem.checkSize(site, width);
    boolean oneClass = Arrays.stream(seen).filter(weight -> weight > 0).count() == 1;
    LinearModel model =
        oneClass && penalty.intercept()
            ? certainOf(seen.length - 1, site.summary().columns(), width, multinomial)
            : train(site, Arrays.copyOf(seen, Math.max(2, classes)), width, multinomial);
    return new double[][] {
      model.coefficients(), model.intercepts(), {classes, multinomial ? 1 : 0}
    };
  }

  private static LinearModel certainOf(int label, int columns, int width, boolean multinomial) {
    double[] intercepts = new double[width];
    intercepts[multinomial ? label : 0] =
        multinomial || label == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    return new LinearModel(new double[columns * width], intercepts);
  }

  private LinearModel train(Site site, double[] classWeights, int width, boolean multinomial)
      throws BadInput {
    int columns = site.summary().columns();
    if (initial != null
        && (initial.intercepts().length != width
            || initial.coefficients().length != columns * width)) {
      throw new BadInput(
          "the initial model does not have the data's "
              + width
              + " x "
              + columns
              + " coefficients");
    }
    MarginLoss loss =
        multinomial
            ? MarginLoss.softmax(site.communicator())
            : MarginLoss.of(site.communicator(), Kernel.LOGISTIC_LOSS);
    LinearModel model =
        LinearProblem.of(site, penalty, width, 1, loss)
            .minimise(
                initial != null ? initial : prior(classWeights, width, multinomial),
                LineSearch.STRONG_WOLFE);
    // Adding a constant to every class changes no probability, and only a penalty pins it down.
    if (multinomial) {
      centre(model.intercepts(), 0, 1, width);
      for (int column = 0; penalty.regParam() == 0 && column < columns; column++) {
        centre(model.coefficients(), column, columns, width);
      }
    }
    return model;
  }

  /** The log odds of the classes. */
  private LinearModel prior(double[] classWeights, int width, boolean multinomial) {
    double[] intercepts = new double[width];
    if (penalty.intercept() && multinomial) {
      Arrays.setAll(intercepts, k -> Math.log1p(classWeights[k]));
      centre(intercepts, 0, 1, width);
    } else if (penalty.intercept()) {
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
