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
import java.util.Random;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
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
import org.junit.jupiter.params.provider.ValueSource;

/** What the perceptron adds to MLlib's: weights, a penalty, and early stopping. */
class PerceptronIT {
  private static final int[] LAYERS = {Fits.FEATURES, 12, 2};
  private static final int PATIENCE = 3;

  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void startSpark() {
    spark = Sessions.start(Sessions.local(3));
  }

  @BeforeEach
  void useTheHost() {
    spark.conf().set("spark.gradring.backend", "host");
  }

  @AfterAll
  static void stopSpark() {
    spark.stop();
  }

  /** A batch of all rows makes the first step of sgd that of gd. */
  @ParameterizedTest
  @CsvSource({"gd, host, 3, 1e-8", "gd, nccl, 2, 1e-8", "sgd, host, 2, 1e-5", "sgd, nccl, 3, 1e-5"})
  void aStepFollowsTheWeightedAndPenalisedLoss(
      String solver, String backend, int workers, double tolerance) {
    Simulation.need();
    spark.conf().set("spark.gradring.backend", backend);
    List<Row> rows = Fits.rows(50, 1);
    double[] start = new Random(1).doubles(74, -1, 1).toArray();
    var model =
        perceptron(solver)
            .setInitialWeights(Vectors.dense(start))
            .setRegParam(0.3)
            .setStepSize(0.5)
            .setMaxIter(1)
            .setNumWorkers(workers)
            .fit(Data.frame(spark, rows, 3));
    double[] expected = new double[start.length];
    for (int i = 0; i < start.length; i++) {
      double[] ahead = start.clone();
      double[] behind = start.clone();
      ahead[i] += 1e-5;
      behind[i] -= 1e-5;
      expected[i] = start[i] - 0.5 * (loss(ahead, rows, 0.3) - loss(behind, rows, 0.3)) / 2e-5;
    }
    assertThat(model.summary().objectiveHistory()[0])
        .isCloseTo(loss(start, rows, 0.3), within(tolerance));
    assertThat(model.weights().toArray()).containsExactly(expected, within(tolerance));
  }

  /** The oracle is the same fit with no validation rows, stopped after each iteration in turn. */
  @ParameterizedTest
  @CsvSource({"l-bfgs, host", "gd, nccl"})
  void fullBatchesStopAtTheBestWeights(String solver, String backend) {
    Simulation.need();
    List<Row> training = Fits.rows(20, 1);
    List<Row> held = Fits.rows(1500, 2);
    var estimator = perceptron(solver).setStepSize(2).setNumWorkers(1);
    double[] best = {};
    int bestIteration = 0;
    for (int iteration = 0; iteration <= bestIteration + PATIENCE; iteration++) {
      double[] weights =
          estimator.setMaxIter(iteration).fit(Data.frame(spark, training, 1)).weights().toArray();
      if (iteration == 0 || loss(weights, held, 0) < loss(best, held, 0)) {
        best = weights;
        bestIteration = iteration;
      }
    }
    spark.conf().set("spark.gradring.backend", backend);
    var model =
        estimator
            .setMaxIter(100)
            .setNumWorkers(3)
            .setValidationIndicatorCol("held")
            .fit(marked(training, held));
    assertThat(bestIteration).isPositive();
    assertThat(model.summary().totalIterations()).isEqualTo(bestIteration + PATIENCE);
    assertThat(model.weights().toArray()).containsExactly(best, within(1e-8));
    assertThat(model.summary().predictions().count()).isEqualTo(training.size());
    assertThat(model.summary().weightCol()).isEqualTo("weight");
  }

  /**
   * With the labels flipped, validation only gets worse, so the first epoch is the best. Its steps
   * are the whole fit's first, whose loss the second epoch's one batch reports.
   */
  @ParameterizedTest
  @ValueSource(strings = {"host", "nccl"})
  void miniBatchesStopAtTheBestWeights(String backend) {
    Simulation.need();
    spark.conf().set("spark.gradring.backend", backend);
    List<Row> training = Fits.rows(100, 1);
    List<Row> flipped =
        training.stream()
            .map(row -> RowFactory.create(1 - row.getDouble(0), row.get(1), row.get(2)))
            .toList();
    var model =
        perceptron("adam")
            .setNumWorkers(2)
            .setValidationIndicatorCol("held")
            .fit(marked(training, flipped));
    double[] history = model.summary().objectiveHistory();
    assertThat(history).hasSize(1 + PATIENCE);
    assertThat(loss(model.weights().toArray(), training, 0)).isCloseTo(history[1], within(1e-6));
  }

  /** The best weights lie before the last checkpoint, so only that can bring them back. */
  @ParameterizedTest
  @CsvSource({"l-bfgs, 1", "gd, 1", "adam, 2"})
  void aResumedFitKeepsItsBestWeightsAndOtherValidationRowsStartAfresh(
      String solver, int interval) {
    List<Row> training = Fits.rows(20, 1);
    Dataset<Row> data = marked(training, Fits.rows(200, 2));
    var estimator =
        perceptron(solver)
            .setStepSize(solver.equals("gd") ? 2 : 0.1)
            .setNumWorkers(2)
            .setValidationIndicatorCol("held")
            .setCheckpointDir(folder.toString())
            .setCheckpointInterval(interval);
    var first = estimator.fit(data);
    var resumed = estimator.fit(data);
    assertThat(FitPace.of(resumed).resumedAtStep())
        .isGreaterThan(first.summary().totalIterations() - PATIENCE + 1);
    assertThat(resumed.weights()).isEqualTo(first.weights());
    assertThat(resumed.summary().objectiveHistory())
        .isEqualTo(first.summary().objectiveHistory())
        .hasSizeLessThan(100);
    assertThat(FitPace.of(estimator.fit(marked(training, Fits.rows(200, 3)))).resumedAtStep())
        .isZero();
  }

  @Test
  void badColumnsAreRefused() {
    Dataset<Row> data = Data.frame(spark, Fits.rows(20, 1), 2);
    var estimator = perceptron("l-bfgs").setValidationIndicatorCol("held");
    Map.of(
            "false", "marks no row",
            "true", "no rows are left to train on",
            "label", "needs booleans, but the column 'held' is of type double",
            "nullif(label = 1, true)", "'held' holds null")
        .forEach(
            (held, cause) ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> estimator.fit(data.withColumn("held", functions.expr(held))))
                    .withMessageContaining(cause));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> estimator.setWeightCol("features").fit(data))
        .withMessageContaining("weightCol needs numbers");
    assertThatIllegalArgumentException().isThrownBy(() -> estimator.setLayers(new int[] {3, 0}));
  }

  private static MultilayerPerceptronClassifier perceptron(String solver) {
    return Fits.perceptron(solver).setLayers(LAYERS).setWeightCol("weight").setPatience(PATIENCE);
  }

  private static Dataset<Row> marked(List<Row> training, List<Row> held) {
    return Data.frame(spark, training, 2)
        .withColumn("held", functions.lit(false))
        .union(Data.frame(spark, held, 1).withColumn("held", functions.lit(true)));
  }

  /** The weighted mean cross-entropy with the penalty, by plain loops. */
  private static double loss(double[] weights, List<Row> rows, double regParam) {
    double sum = 0;
    for (Row row : rows) {
      double[] values = row.<Vector>getAs(1).toArray();
      double[] logits = values;
      double squares = 0;
      int at = 0;
      for (int layer = 1; layer < LAYERS.length; layer++) {
        logits = new double[LAYERS[layer]];
        for (double value : values) {
          for (int out = 0; out < logits.length; out++, at++) {
            logits[out] += value * weights[at];
            squares += weights[at] * weights[at];
          }
        }
        for (int out = 0; out < logits.length; out++, at++) {
          logits[out] += weights[at];
        }
        values = Arrays.stream(logits).map(logit -> 1 / (1 + Math.exp(-logit))).toArray();
      }
      double entropy =
          Math.log(Arrays.stream(logits).map(Math::exp).sum()) - logits[(int) row.getDouble(0)];
      sum += row.getDouble(2) * (entropy + regParam * squares / 2);
    }
    return sum / rows.stream().mapToDouble(row -> row.getDouble(2)).sum();
  }
}
