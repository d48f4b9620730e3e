package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.run.task.FitPace;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Bounds and the Huber loss, beyond their results on narrow rows, which LikeMllibIT holds. */
class BoundedFitsIT {
  /** So far apart, three features make a model that is sharded, with one in each of 3 shards. */
  private static final int STRIDE = 7000;

  private static SparkSession spark;
  private static Dataset<Row> narrow;

  @TempDir Path folder;

  @BeforeAll
  static void startSpark() {
    spark = Sessions.start(Sessions.local(3));
    narrow = Data.frame(spark, Fits.rows(200, 1), 2);
  }

  @BeforeEach
  void useTheHost() {
    spark.conf().set("spark.gradring.backend", "host");
  }

  @AfterAll
  static void stopSpark() {
    spark.stop();
  }

  /** A fit that keeps checkpoints also keeps its constant columns. */
  @ParameterizedTest
  @CsvSource({"true, host", "true, nccl", "false, host", "false, nccl"})
  void aShardedModelIsTheNarrowOneAndResumesOnOtherWorkers(boolean huber, String backend) {
    Simulation.need();
    double[] expected = Fits.numbers(estimator(huber, 1), narrow);
    Dataset<Row> wide =
        Data.frame(
            spark,
            Fits.rows(200, 1).stream()
                .map(
                    row ->
                        RowFactory.create(
                            row.get(0), spread(row.<Vector>getAs(1).toArray(), STRIDE), 1.0))
                .toList(),
            2);
    Estimator<?> estimator = estimator(huber, STRIDE);
    estimator.set("checkpointDir", folder.toString());
    estimator.set("checkpointInterval", 5);
    spark.conf().set("spark.gradring.backend", backend);
    for (int workers : new int[] {3, 2}) {
      estimator.set("numWorkers", workers);
      // It is no part of what names the checkpoints.
      estimator.set("aggregationDepth", workers);
      Model<?> model = estimator.fit(wide);
      assertThat(Fits.numbers(model))
          .containsExactly(
              ArrayUtils.add(
                  spread(Arrays.copyOf(expected, Fits.FEATURES), STRIDE).toArray(),
                  expected[Fits.FEATURES]),
              within(1e-6));
      assertThat(FitPace.of(model).resumedAtStep() > 0).isEqualTo(workers == 2);
    }
  }

  @ParameterizedTest
  @CsvSource({"1e-3, float64, 1e-4", "1e9, float64, 1e-6", "1, float32, 1e-3"})
  void huberFollowsTheLabelsUnit(double unit, String precision, double tolerance) {
    LinearRegression estimator = new LinearRegression().setLoss("huber").setTol(1e-12);
    LinearRegressionModel expected = estimator.fit(narrow);
    LinearRegressionModel scaled =
        estimator
            .setPrecision(precision)
            .fit(narrow.withColumn("label", functions.col("label").multiply(unit)));
    assertThat(scaled.scale() / unit).isCloseTo(expected.scale(), within(tolerance));
    assertThat(scaled.coefficients().apply(2) / unit)
        .isCloseTo(expected.coefficients().apply(2), within(tolerance));
  }

  @Test
  void huberFindsALineThatMostRowsLieOn() {
    List<Row> rows = Fits.rows(200, 1);
    for (int i = 0; i < rows.size(); i++) {
      Vector x = rows.get(i).getAs(1);
      rows.set(i, RowFactory.create(i % 10 == 0 ? 500.0 : 2 * x.apply(0) - x.apply(1) + 3, x, 1.0));
    }
    assertThat(
            Fits.numbers(
                new LinearRegression().setLoss("huber").setTol(0), Data.frame(spark, rows, 2)))
        .containsExactly(new double[] {2, -1, 0, 3}, within(1e-5));
  }

  @Test
  void oneClassReachesItsInterceptsBound() {
    LogisticRegression estimator =
        new LogisticRegression().setRegParam(1).setUpperBoundsOnIntercepts(Vectors.dense(2));
    assertThat(estimator.fit(narrow.withColumn("label", functions.lit(1))).intercept())
        .isEqualTo(2);
  }

  @Test
  void boundsThatNoModelMeetsAreRefused() {
    Vector zero = Vectors.zeros(1);
    Map.<Estimator<?>, String>of(
            new LogisticRegression().setLowerBoundsOnCoefficients(Matrices.zeros(3, 1)),
            "lowerBoundsOnCoefficients is 3 x 1, and must be 1 x 3",
            new LogisticRegression().setFamily("multinomial").setUpperBoundsOnIntercepts(zero),
            "upperBoundsOnIntercepts has 1 elements, and must have 2",
            new LogisticRegression()
                .setLowerBoundsOnCoefficients(Matrices.ones(1, 3))
                .setUpperBoundsOnCoefficients(Matrices.zeros(1, 3)),
            "lowerBoundsOnCoefficients(0, 0) is 1.0",
            new LogisticRegression().setLowerBoundsOnIntercepts(Vectors.dense(Double.NaN)),
            "lowerBoundsOnIntercepts(0) is NaN",
            new LogisticRegression().setLowerBoundsOnIntercepts(zero).setElasticNetParam(0.5),
            "elasticNetParam",
            new LogisticRegression().setLowerBoundsOnIntercepts(zero).setFitIntercept(false),
            "without intercept",
            new LinearRegression().setLoss("huber").setSolver("normal"),
            "normal solver")
        .forEach(
            (estimator, cause) ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> estimator.fit(narrow))
                    .withMessageContaining(cause));
  }

  private static Estimator<?> estimator(boolean huber, int stride) {
    if (huber) {
      return new LinearRegression().setLoss("huber").setRegParam(0.1).setTol(1e-9);
    }
    double[] upper = spread(new double[] {0.1, Double.POSITIVE_INFINITY, 1}, stride).toArray();
    return new LogisticRegression()
        .setUpperBoundsOnCoefficients(Matrices.dense(1, upper.length, upper))
        .setTol(1e-9);
  }

  private static Vector spread(double[] values, int stride) {
    return Vectors.sparse(3 * stride, new int[] {0, stride, 2 * stride}, values);
  }
}
