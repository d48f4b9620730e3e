package io.gradring.ml.family.linear;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.score.Predictor;
import java.util.function.Function;

/** A linear model's raw scores are its margins. */
public interface LinearPredictor<M extends LinearSolution> extends Predictor<M> {
  @Override
  default Function<DeviceChunk, double[]> scorer(
      InternalCommunicator communicator, PackedRows rows, int features, M model) {
    return new LinearScorer(communicator, rows, features, model.linear())::margins;
  }

  /** A binomial model has one margin and the {@code threshold}. A multinomial has the others. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Logistic(double threshold, double[] thresholds)
      implements LinearPredictor<LogisticSolution> {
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
