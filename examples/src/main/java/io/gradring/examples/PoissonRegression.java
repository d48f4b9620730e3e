package io.gradring.examples;

import io.gradring.ml.CustomRegression;
import io.gradring.ml.CustomRegressionModel;
import io.gradring.ml.Loss;
import java.io.IOException;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A regression with a custom loss, for counts whose log mean is linear in the features. */
public final class PoissonRegression {
  /** The negative log likelihood, less the terms that the model cannot change. */
  public record Poisson() implements Loss {
    @Override
    public void evaluate(double[] margins, double[] counts, double[] losses, double[] slopes) {
      for (int i = 0; i < margins.length; i++) {
        double expected = predict(margins[i]);
        losses[i] = expected - counts[i] * margins[i];
        slopes[i] = expected - counts[i];
      }
    }

    @Override
    public double predict(double margin) {
      return Math.exp(margin);
    }
  }

  private PoissonRegression() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("PoissonRegression").getOrCreate()) {
      Dataset<Row> visits =
          new VectorAssembler()
              .setInputCols(new String[] {"price", "weekend"})
              .setOutputCol("features")
              .transform(
                  spark
                      .range(10_000)
                      .selectExpr("rand(1) AS price", "id % 2 AS weekend")
                      .selectExpr("*", "floor(exp(3 - 2 * price + weekend) + rand(2)) AS label"));
      CustomRegressionModel model = new CustomRegression().setLoss(new Poisson()).fit(visits);
      System.out.printf(
          "log visits = %.1f %+.1f price %+.1f weekend%n",
          model.intercept(), model.coefficients().apply(0), model.coefficients().apply(1));
    }
  }
}
