package io.gradring.ml.score;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.param.CommonParams;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.param.Params;
import org.jspecify.annotations.Nullable;

/** One of MLlib's evaluators, for one estimator's output columns. */
public interface Metric extends Serializable {
  /** One rank's sums towards the metric of one model. */
  interface Sums {
    void add(double[] rawScores, double label, double weight);

    /** Returns the metric of all ranks' rows, the same on each. This collective call comes last. */
    double merge(InternalCommunicator communicator) throws BadInputException;
  }

  /** A subclass of MLlib's binary evaluator that keeps its metrics. */
  interface LikeMllib {}

  /** Begins the sums of a rank that has so many rows. */
  Sums start(Predictor<?> predictor, int rows);

  /** Empty if the evaluator is not MLlib's own, or reads a column that the ranks do not have. */
  static Optional<Metric> of(Evaluator evaluator, Params estimator) {
    if (!reads(evaluator, ColumnParam.LABEL, estimator, ColumnParam.LABEL)) {
      return Optional.empty();
    }
    boolean classifies = new CommonParams(estimator).has(ColumnParam.RAW_PREDICTION);
    boolean predictions =
        reads(evaluator, ColumnParam.PREDICTION, estimator, ColumnParam.PREDICTION);
    if (evaluator.getClass() == RegressionEvaluator.class && predictions) {
      RegressionEvaluator regression = (RegressionEvaluator) evaluator;
      return Optional.of(
          new RegressionMetric(regression.getMetricName(), regression.getThroughOrigin()));
    } else if (evaluator.getClass() == MulticlassClassificationEvaluator.class
        && predictions
        && classifies) {
      var multiclass = (MulticlassClassificationEvaluator) evaluator;
      String name = multiclass.getMetricName();
      return name.equals("logLoss")
              && !reads(evaluator, ColumnParam.PROBABILITY, estimator, ColumnParam.PROBABILITY)
          ? Optional.empty()
          : Optional.of(
              new MulticlassMetric(
                  name, multiclass.getMetricLabel(), multiclass.getBeta(), multiclass.getEps()));
    } else if (evaluator.getClass() == BinaryClassificationEvaluator.class
        || evaluator instanceof LikeMllib) {
      var binary = (BinaryClassificationEvaluator) evaluator;
      return Arrays.stream(CurveArea.Score.values())
          .filter(score -> reads(evaluator, ColumnParam.RAW_PREDICTION, estimator, score.column))
          .findFirst()
          .map(score -> CurveArea.of(binary, score));
    }
    return Optional.empty();
  }

  static @Nullable String weightOf(Evaluator evaluator) {
    return new CommonParams(evaluator).column(ColumnParam.WEIGHT);
  }

  private static boolean reads(
      Evaluator evaluator, ColumnParam input, Params estimator, ColumnParam output) {
    String name = new CommonParams(evaluator).column(input);
    return name != null && name.equals(new CommonParams(estimator).column(output));
  }
}
