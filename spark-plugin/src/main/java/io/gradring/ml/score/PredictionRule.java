package io.gradring.ml.score;

import io.gradring.ml.glm.GlmKind;
import java.io.Serializable;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.LinearRegression;

/** How one of MLlib's models goes from a row's margins to its output columns. */
public sealed interface PredictionRule extends Serializable {
  /** Empty for an estimator whose models the ranks cannot score. */
  static Optional<PredictionRule> of(Estimator<?> estimator) {
    if (estimator instanceof LogisticRegression logistic) {
      double[] thresholds =
          logistic.isDefined(logistic.thresholds()) ? logistic.getThresholds() : new double[0];
      return Optional.of(
          new Logistic(thresholds.length > 2 ? Double.NaN : logistic.getThreshold(), thresholds));
    } else if (estimator instanceof LinearSVC svc) {
      return Optional.of(new Hinge(svc.getThreshold()));
    } else if (estimator instanceof LinearRegression) {
      return Optional.of(new Margin());
    } else if (estimator instanceof GeneralizedLinearRegression glm) {
      return Optional.of(new Mean(GlmKind.of(glm)));
    }
    return Optional.empty();
  }

  double prediction(double[] margins);

  /** NaN where the model has none for this class. */
  default double probability(double[] margins, int label) {
    return Double.NaN;
  }

  record Margin() implements PredictionRule {
    @Override
    public double prediction(double[] margins) {
      return margins[0];
    }
  }

  record Mean(GlmKind kind) implements PredictionRule {
    @Override
    public double prediction(double[] margins) {
      return kind.mean(margins[0]);
    }
  }

  record Hinge(double threshold) implements PredictionRule {
    @Override
    public double prediction(double[] margins) {
      return margins[0] > threshold ? 1 : 0;
    }
  }

  /** A binomial model has one margin and the {@code threshold}. A multinomial has the others. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Logistic(double threshold, double[] thresholds) implements PredictionRule {
    @Override
    public double prediction(double[] margins) {
      if (margins.length == 1) {
        return margins[0] > Math.log(threshold / (1 - threshold)) ? 1 : 0;
      }
      int best = 0;
      double largest = Double.NEGATIVE_INFINITY;
      for (int label = 0; label < margins.length; label++) {
        // The logarithm of the probability over its threshold, but for a constant.
        double score =
            thresholds.length == 0 ? margins[label] : margins[label] - Math.log(thresholds[label]);
        if (score > largest) {
          largest = score;
          best = label;
        }
      }
      return best;
    }

    @Override
    public double probability(double[] margins, int label) {
      if (label >= Math.max(2, margins.length)) {
        return Double.NaN;
      } else if (margins.length == 1) {
        return 1 / (1 + Math.exp(label == 1 ? -margins[0] : margins[0]));
      }
      double inverse = 1;
      for (int other = 0; other < margins.length; other++) {
        inverse += other == label ? 0 : Math.exp(margins[other] - margins[label]);
      }
      return 1 / inverse;
    }
  }
}
