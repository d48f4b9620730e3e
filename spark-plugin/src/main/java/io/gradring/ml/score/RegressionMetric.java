package io.gradring.ml.score;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;

/** MLlib's {@code RegressionEvaluator}. */
record RegressionMetric(String name, boolean throughOrigin) implements Metric {
  @Override
  public Sums start(Predictor<?> predictor, int rows) {
    return new Sums() {
      private final Spread labels = new Spread();
      private final Spread predictions = new Spread();
      private double squaredWeights;
      private double absoluteErrors;
      private double squaredErrors;

      @Override
      public void add(double[] rawScores, double label, double weight) {
        if (weight > 0) {
          double prediction = predictor.prediction(rawScores);
          labels.add(label, weight);
          predictions.add(prediction, weight);
          squaredWeights += weight * weight;
          absoluteErrors += weight * Math.abs(label - prediction);
          squaredErrors += weight * (label - prediction) * (label - prediction);
        }
      }

      @Override
      public double merge(InternalCommunicator communicator) {
        double[] sums = {
          labels.weight, labels.weight * labels.mean, squaredWeights, absoluteErrors, squaredErrors
        };
        communicator.allReduce(sums, Op.SUM);
        double weight = sums[0];
        double mean = sums[1] / weight;
        double[] squares = {labels.about(throughOrigin ? 0 : mean), predictions.about(mean)};
        communicator.allReduce(squares, Op.SUM);
        // MLlib takes the unbiased variance, times the weight less one.
        double freedom = weight - sums[2] / weight;
        double total =
            throughOrigin ? squares[0] : freedom > 0 ? squares[0] / freedom * (weight - 1) : 0;
        return switch (name) {
          case "mae" -> sums[3] / weight;
          case "mse" -> sums[4] / weight;
          case "rmse" -> Math.sqrt(sums[4] / weight);
          case "r2" -> 1 - sums[4] / total;
          case "var" -> squares[1] / weight;
          default -> throw new IllegalArgumentException("Cannot score by the metric " + name);
        };
      }
    };
  }

  /** A running mean and the squares about it, so that a large mean costs no precision. */
  private static final class Spread {
    double weight;
    double mean;
    private double squares;

    void add(double value, double more) {
      double apart = value - mean;
      weight += more;
      mean += apart * more / weight;
      squares += more * apart * (value - mean);
    }

    double about(double centre) {
      return squares + weight * (mean - centre) * (mean - centre);
    }
  }
}
