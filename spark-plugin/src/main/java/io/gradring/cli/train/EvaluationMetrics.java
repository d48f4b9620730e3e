package io.gradring.cli.train;

import java.util.Arrays;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * How well a model predicts, from one pass. {@code logLoss} is NaN if it gives no probabilities.
 */
record EvaluationMetrics(double accuracy, double logLoss, double rootMeanSquaredError) {
  private static final double LEAST_PROBABILITY = 1e-15;

  static EvaluationMetrics of(PredictionModel<Vector, ?> model, Dataset<Row> data) {
    double[] sums =
        data.javaRDD()
            .map(row -> terms(model, row.getDouble(0), (Vector) row.get(1)))
            .reduce(EvaluationMetrics::add);
    return new EvaluationMetrics(
        sums[1] / sums[0], sums[2] / sums[0], Math.sqrt(sums[3] / sums[0]));
  }

  private static double[] terms(PredictionModel<Vector, ?> model, double label, Vector features) {
    if (model instanceof ProbabilisticClassificationModel<Vector, ?> classifier) {
      Vector probabilities = classifier.predictProbability(features);
      double ofLabel = Math.max(LEAST_PROBABILITY, probabilities.apply((int) label));
      return terms(probabilities.argmax() - label, -Math.log(ofLabel));
    }
    return terms(model.predict(features) - label, Double.NaN);
  }

  private static double[] terms(double error, double loss) {
    return new double[] {1, error == 0 ? 1 : 0, loss, error * error};
  }

  private static double[] add(double[] sums, double[] more) {
    Arrays.setAll(sums, i -> sums[i] + more[i]);
    return sums;
  }
}
