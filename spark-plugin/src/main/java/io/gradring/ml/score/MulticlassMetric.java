package io.gradring.ml.score;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.stream.IntStream;

/** MLlib's {@code MulticlassClassificationEvaluator}. */
record MulticlassMetric(String name, double ofLabel, double beta, double eps) implements Metric {
  /**
   * The weights of each class: of its rows, of those predicted rightly, and of others taken for it.
   */
  private static final int ACTUAL = 0;

  private static final int RIGHT = 1;
  private static final int WRONG = 2;

  /** And its rows, as one of no weight still makes the class count. */
  private static final int ROWS = 3;

  private static final int COUNTS = 4;

  @Override
  public Sums start(Predictor<?> predictor, int rows) {
    return name.equals("logLoss") ? logLoss(predictor) : confusion(predictor);
  }

  private Sums logLoss(Predictor<?> predictor) {
    double[] sums = new double[2];
    return new Sums() {
      @Override
      public void add(double[] rawScores, double label, double weight) {
        sums[0] -=
            weight
                * Math.log(
                    Math.min(
                        Math.max(predictor.probability(rawScores, (int) label), eps), 1 - eps));
        sums[1] += weight;
      }

      @Override
      public double merge(InternalCommunicator communicator) throws BadInputException {
        communicator.allReduce(sums, Op.SUM);
        if (Double.isNaN(sums[0])) {
          throw new BadInputException("a fold has a label for which its model has no probability");
        }
        return sums[0] / sums[1];
      }
    };
  }

  private Sums confusion(Predictor<?> predictor) {
    return new Sums() {
      private double[] counts = new double[COUNTS];

      @Override
      public void add(double[] rawScores, double label, double weight) {
        int actual = COUNTS * (int) label;
        int predicted = COUNTS * (int) predictor.prediction(rawScores);
        if (Math.max(actual, predicted) >= counts.length) {
          counts = Arrays.copyOf(counts, Math.max(actual, predicted) + COUNTS);
        }
        counts[actual + ACTUAL] += weight;
        counts[actual + ROWS]++;
        counts[predicted + (predicted == actual ? RIGHT : WRONG)] += weight;
      }

      @Override
      public double merge(InternalCommunicator communicator) throws BadInputException {
        int[] length = {counts.length};
        communicator.allReduce(length, Op.MAX);
        counts = Arrays.copyOf(counts, length[0]);
        communicator.allReduce(counts, Op.SUM);
        return of(counts);
      }
    };
  }

  private double of(double[] counts) throws BadInputException {
    int[] seen =
        IntStream.range(0, counts.length / COUNTS)
            .filter(label -> counts[COUNTS * label + ROWS] > 0)
            .toArray();
    double total = Arrays.stream(seen).mapToDouble(label -> counts[COUNTS * label + ACTUAL]).sum();
    if (name.endsWith("ByLabel")) {
      if (Arrays.stream(seen).noneMatch(label -> label == ofLabel)) {
        throw new BadInputException("a fold has no row with the metricLabel " + ofLabel);
      }
      return ofClass(counts, COUNTS * (int) ofLabel, total);
    }
    double right = Arrays.stream(seen).mapToDouble(label -> counts[COUNTS * label + RIGHT]).sum();
    return switch (name) {
      case "accuracy" -> right / total;
      case "hammingLoss" -> (total - right) / total;
      default ->
          Arrays.stream(seen)
              .mapToDouble(
                  label ->
                      ofClass(counts, COUNTS * label, total)
                          * counts[COUNTS * label + ACTUAL]
                          / total)
              .sum();
    };
  }

  private double ofClass(double[] counts, int at, double total) {
    double predicted = counts[at + RIGHT] + counts[at + WRONG];
    double precision = predicted == 0 ? 0 : counts[at + RIGHT] / predicted;
    double recall = counts[at + RIGHT] / counts[at + ACTUAL];
    return switch (name) {
      case "weightedPrecision", "precisionByLabel" -> precision;
      case "weightedRecall",
          "recallByLabel",
          "weightedTruePositiveRate",
          "truePositiveRateByLabel" ->
          recall;
      case "weightedFalsePositiveRate", "falsePositiveRateByLabel" ->
          counts[at + WRONG] / (total - counts[at + ACTUAL]);
      case "weightedFMeasure", "fMeasureByLabel" -> fMeasure(precision, recall, beta);
      case "f1" -> fMeasure(precision, recall, 1);
      default -> throw new IllegalArgumentException("Cannot score by the metric " + name);
    };
  }

  private static double fMeasure(double precision, double recall, double beta) {
    return precision + recall == 0
        ? 0
        : (1 + beta * beta) * precision * recall / (beta * beta * precision + recall);
  }
}
