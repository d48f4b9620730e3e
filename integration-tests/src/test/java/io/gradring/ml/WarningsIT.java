package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.feature.ElementwiseProduct;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A fit warns, once and on the driver, of input that is likely a mistake. */
class WarningsIT {
  private static SparkSession spark;
  private static Dataset<Row> plain;

  @BeforeAll
  static void startSpark() {
    spark =
        Sessions.start(
            Sessions.local(2)
                .set("spark.gradring.backend", "host")
                .set("spark.gradring.workers", "2"));
    plain = Data.frame(spark, Fits.rows(60, 1), 2);
  }

  @AfterAll
  static void stopSpark() {
    spark.stop();
  }

  @Test
  void ordinaryRowsGetNone() {
    for (Estimator<?> estimator :
        List.of(
            new LogisticRegression().setFitIntercept(false),
            new LinearRegression(),
            Fits.perceptron("gd").setMaxIter(1))) {
      assertThat(warnings(estimator, plain)).isEmpty();
    }
  }

  @Test
  void labelsThatAreAllTheSame() {
    Dataset<Row> ones = plain.withColumn("label", functions.lit(1));
    assertWarns(new LogisticRegression(), ones, "every label is 1, so the model predicts");
    assertWarns(new LogisticRegression().setFitIntercept(false), ones, "may not converge");
    assertWarns(new LinearRegression().setLoss("huber"), ones, "only 1.0, so the model predicts");
    assertWarns(new LinearRegression().setFitIntercept(false), ones, "Set fitIntercept to true");
  }

  @Test
  void constantFeatures() {
    Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.MIXED, 2, 0, 1), 2);
    assertWarns(new LogisticRegression().setFitIntercept(false), data, "feature 1 never varies");
    assertWarns(
        new LinearRegression().setFitIntercept(false).setRegParam(0.1),
        data,
        "feature 1 never varies");
    assertWarns(new LinearRegression(), data, "the normal equations are singular");
  }

  @Test
  void anInitialModelOfAnotherShape() {
    LogisticRegressionModel other = new LogisticRegression().setFamily("multinomial").fit(plain);
    assertWarns(new LogisticRegression().setInitialModel(other), plain, "is ignored");
  }

  @ParameterizedTest
  @CsvSource({"l-bfgs, 100", "adam, 1e-4"})
  void aPerceptronsFeaturesFarFromUnitScale(String solver, double factor) {
    Dataset<Row> scaled =
        new ElementwiseProduct()
            .setScalingVec(Vectors.dense(factor, factor, factor))
            .setInputCol("features")
            .setOutputCol("scaled")
            .transform(plain);
    assertWarns(
        Fits.perceptron(solver).setMaxIter(1).setFeaturesCol("scaled"),
        scaled,
        "'scaled' is far from unit scale: its largest feature, number 1,");
  }

  private static void assertWarns(Estimator<?> estimator, Dataset<Row> data, String warning) {
    assertThat(warnings(estimator, data)).singleElement().asString().contains(warning);
  }

  private static List<String> warnings(Estimator<?> estimator, Dataset<Row> data) {
    try (Logs logs = new Logs()) {
      estimator.fit(data);
      String start = "WARN " + estimator.getClass().getSimpleName();
      return logs.lines().stream().filter(line -> line.startsWith(start)).toList();
    }
  }
}
