package io.gradring.ml.score;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.input.BadInputException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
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
    void add(double[] margins, double label, double weight);

    /** Of all ranks' rows, and the same on each. This is a collective call, and the last. */
    double merge(InternalCommunicator communicator) throws BadInputException;
  }

  /** For so many rows of this rank. */
  Sums start(PredictionRule rule, int rows);

  /** Empty if the evaluator is not MLlib's own, or reads a column that the ranks do not have. */
  static Optional<Metric> of(Evaluator evaluator, Estimator<?> estimator) {
    if (!reads(evaluator, "labelCol", estimator, "labelCol")) {
      return Optional.empty();
    }
    boolean classifies = estimator.hasParam("rawPredictionCol");
    boolean predictions = reads(evaluator, "predictionCol", estimator, "predictionCol");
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
              && !reads(evaluator, "probabilityCol", estimator, "probabilityCol")
          ? Optional.empty()
          : Optional.of(
              new MulticlassMetric(
                  name, multiclass.getMetricLabel(), multiclass.getBeta(), multiclass.getEps()));
    } else if (evaluator.getClass() == BinaryClassificationEvaluator.class) {
      var binary = (BinaryClassificationEvaluator) evaluator;
      return Arrays.stream(CurveArea.Score.values())
          .filter(score -> reads(evaluator, "rawPredictionCol", estimator, score.column))
          .findFirst()
          .map(
              score ->
                  new CurveArea(
                      binary.getMetricName().equals("areaUnderROC"), score, binary.getNumBins()));
    }
    return Optional.empty();
  }

  /** The evaluator's weight column. */
  static @Nullable String weightOf(Evaluator evaluator) {
    String name = column(evaluator, "weightCol");
    return name.isEmpty() ? null : name;
  }

  private static boolean reads(
      Evaluator evaluator, String input, Estimator<?> estimator, String output) {
    String name = column(evaluator, input);
    return !name.isEmpty() && name.equals(column(estimator, output));
  }

  private static String column(Params owner, String parameter) {
    return owner.hasParam(parameter) && owner.isDefined(owner.getParam(parameter))
        ? (String) owner.getOrDefault(owner.getParam(parameter))
        : "";
  }
}
