package io.gradring.ml.score;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.function.UnaryOperator;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;

/**
 * MLlib's {@code BinaryClassificationEvaluator}: the area under the ROC curve, or under that of
 * precision and recall.
 *
 * @param bins about how many points of the curve are kept, or 0 for all
 */
public record CurveArea(boolean roc, Score score, int bins) implements Metric {
  /** What the evaluator's {@code rawPredictionCol} can name. */
  public enum Score {
    RAW(ColumnParam.RAW_PREDICTION),
    PROBABILITY(ColumnParam.PROBABILITY),
    PREDICTION(ColumnParam.PREDICTION);

    final ColumnParam column;

    Score(ColumnParam column) {
      this.column = column;
    }
  }

  /** The weights of the rows at or above a score. */
  private record Point(double positives, double negatives) {}

  /** The area under the ROC curve of scores that are all here, with the weights of each class. */
  public static double underRoc(double[] scores, double[] positives, double[] negatives) {
    return new CurveArea(true, Score.RAW, 0)
        .area(ScoreCounts.of(scores, positives, negatives, 0), 0, values -> values);
  }

  /** The metric that the evaluator's parameters ask for. */
  public static CurveArea of(BinaryClassificationEvaluator evaluator, Score score) {
    return new CurveArea(
        evaluator.getMetricName().equals("areaUnderROC"), score, evaluator.getNumBins());
  }

  /** The area for all ranks' scores, with the weights of each class. This is a collective call. */
  public double over(
      InternalCommunicator communicator, double[] scores, double[] positives, double[] negatives) {
    return area(communicator, ScoreCounts.of(scores, positives, negatives, 0));
  }

  @Override
  public Sums start(Predictor<?> predictor, int rows) {
    double[] scores = new double[rows];
    double[] positives = new double[rows];
    double[] negatives = new double[rows];
    return new Sums() {
      private int added;
      private int width;

      @Override
      public void add(double[] rawScores, double label, double weight) {
        width = rawScores.length;
        double value =
            switch (score) {
              case RAW -> rawScores[width == 1 ? 0 : 1];
              case PROBABILITY -> predictor.probability(rawScores, 1);
              case PREDICTION -> predictor.prediction(rawScores);
            };
        // A negative zero would sort apart from zero.
        scores[added] = value + 0.0;
        (label > 0.5 ? positives : negatives)[added++] = weight;
      }

      @Override
      public double merge(InternalCommunicator communicator) throws BadInputException {
        BadInputException.agree(
            communicator,
            width > 2 && score != Score.PREDICTION
                ? "the evaluator is for two classes, and the model has " + width
                : "");
        return area(
            communicator, ScoreCounts.of(scores, positives, negatives, ScoreCounts.ROUNDING));
      }
    };
  }

  private double area(InternalCommunicator communicator, ScoreCounts mine) {
    return area(
        mine.sortedOverRanks(communicator),
        communicator.rank(),
        values -> ScoreCounts.allGather(communicator, values));
  }

  /** The curve runs from the highest score down, and so from the last rank to the first. */
  private double area(ScoreCounts mine, int rank, UnaryOperator<double[]> allGather) {
    double[] ranges =
        allGather.apply(
            new double[] {
              mine.size(),
              Arrays.stream(mine.positives()).sum(),
              Arrays.stream(mine.negatives()).sum()
            });
    double[] all = new double[3];
    double[] above = new double[3];
    for (int at = ranges.length - 1; at >= 0; at--) {
      all[at % 3] += ranges[at];
      above[at % 3] += at / 3 > rank ? ranges[at] : 0;
    }
    Point end = new Point(all[1], all[2]);
    long distinct = (long) all[0];
    long stride = bins == 0 ? 1 : Math.max(1, distinct / bins);

    long index = (long) above[0];
    Point running = new Point(above[1], above[2]);
    Point first = null;
    Point last = running;
    double area = 0;
    for (int at = mine.size() - 1; at >= 0; at--) {
      running =
          new Point(
              running.positives + mine.positives()[at], running.negatives + mine.negatives()[at]);
      if (++index % stride == 0 || index == distinct) {
        area += first == null ? 0 : between(last, running, end);
        first = first == null ? running : first;
        last = running;
      }
    }
    double[] piece =
        first == null
            ? new double[6]
            : new double[] {
              1, area, first.positives, first.negatives, last.positives, last.negatives
            };
    return join(allGather.apply(piece), end);
  }

  /** Each rank's piece has 1 if it has any points, its area, and its first and last point. */
  private double join(double[] pieces, Point end) {
    double area = 0;
    Point last = null;
    for (int at = pieces.length - 6; at >= 0; at -= 6) {
      if (pieces[at] > 0) {
        Point first = new Point(pieces[at + 2], pieces[at + 3]);
        // The ROC curve starts at the origin, and the other level with its first point.
        area +=
            last != null
                ? between(last, first, end)
                : x(first, end) * y(first, end) / (roc ? 2 : 1);
        area += pieces[at + 1];
        last = new Point(pieces[at + 4], pieces[at + 5]);
      }
    }
    return roc ? area + (1 - x(end, end)) * (1 + y(end, end)) / 2 : area;
  }

  private double between(Point from, Point to, Point end) {
    return (x(to, end) - x(from, end)) * (y(from, end) + y(to, end)) / 2;
  }

  private double x(Point point, Point end) {
    return roc ? share(point.negatives, end.negatives) : share(point.positives, end.positives);
  }

  private double y(Point point, Point end) {
    double predicted = point.positives + point.negatives;
    return roc
        ? share(point.positives, end.positives)
        : predicted == 0 ? 1 : point.positives / predicted;
  }

  private static double share(double part, double whole) {
    return whole == 0 ? 0 : part / whole;
  }
}
