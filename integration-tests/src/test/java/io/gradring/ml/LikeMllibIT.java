package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.ml.Data.Form;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each case is fitted by MLlib, and then on 1 to 3 workers of both backends. */
class LikeMllibIT {
  private static SparkSession spark;

  @BeforeAll
  static void startSpark() {
    spark = Sessions.start(Sessions.local(3));
  }

  @AfterAll
  static void stopSpark() throws IOException {
    spark.close();
  }

  @ParameterizedTest
  @CsvSource({
    "DENSE,  2, auto,        0,    0,   true,  true,  1e6",
    "SPARSE, 2, auto,        0.01, 0,   true,  false, 1e4",
    "MIXED,  2, binomial,    0.02, 1,   true,  true,  1e4",
    "SPARSE, 2, auto,        0.02, 0.5, false, false, 0",
    "DENSE,  2, multinomial, 0.1,  0,   false, true,  1",
    "MIXED,  3, auto,        0,    0,   true,  true,  1e4",
    "SPARSE, 4, auto,        0.01, 0,   true,  true,  0",
    "DENSE,  3, auto,        0.03, 0.3, true,  false, 1e4"
  })
  void logistic(
      Form form,
      int classes,
      String family,
      double regParam,
      double l1,
      boolean intercept,
      boolean standardise,
      double mean) {
    compare(
        new LogisticRegression()
            .setFamily(family)
            .setRegParam(regParam)
            .setElasticNetParam(l1)
            .setFitIntercept(intercept)
            .setStandardization(standardise)
            .setWeightCol("weight")
            .setTol(1e-13)
            .setMaxIter(500)
            .setMaxBlockSizeInMB(0.004),
        new org.apache.spark.ml.classification.LogisticRegression(),
        Data.rows(form, classes, mean, 1),
        (ours, theirs) -> {
          assertSameObjective(
              ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
          assertClose(ours.coefficientMatrix().toArray(), theirs.coefficientMatrix().toArray(), 0);
          assertClose(ours.interceptVector().toArray(), theirs.interceptVector().toArray(), mean);
        });
  }

  @ParameterizedTest
  @CsvSource({
    "0, auto, true",
    "1, auto, true",
    "2, auto, true",
    "1, multinomial, true",
    "1, auto, false"
  })
  void logisticOfOneClass(double label, String family, boolean intercept) {
    compare(
        new LogisticRegression()
            .setFamily(family)
            .setFitIntercept(intercept)
            .setRegParam(0.1)
            .setTol(1e-13),
        new org.apache.spark.ml.classification.LogisticRegression(),
        relabelled(label),
        (ours, theirs) -> {
          assertThat(ours.numClasses()).isEqualTo(theirs.numClasses());
          assertThat(ours.interceptVector()).isEqualTo(theirs.interceptVector());
          assertClose(ours.coefficientMatrix().toArray(), theirs.coefficientMatrix().toArray(), 0);
          assertSameObjective(
              ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
        });
  }

  /** Some bounds exclude 0, some are equal, and some are infinite. */
  @ParameterizedTest
  @CsvSource({
    "DENSE,  2, 0,    true,  false, true,  1e4",
    "SPARSE, 2, 0.02, true,  true,  false, 1",
    "MIXED,  3, 0.01, true,  true,  true,  1",
    "SPARSE, 3, 0.01, false, false, true,  0"
  })
  void boundedLogistic(
      Form form,
      int classes,
      double regParam,
      boolean intercept,
      boolean boundsIntercepts,
      boolean standardise,
      double mean) {
    int width = classes == 2 ? 1 : classes;
    double[][] choices = {
      {0, Double.POSITIVE_INFINITY}, {-0.1, 0.1}, {0.05, 1}, {-0.2, -0.2}, {-9, 0}
    };
    double[] lower = new double[width * Data.COLUMNS];
    double[] upper = new double[lower.length];
    Arrays.setAll(lower, i -> choices[i % choices.length][0]);
    Arrays.setAll(upper, i -> choices[i % choices.length][1]);
    // MLlib multiplies the bound by the deviation, which for the constant columns must not be NaN.
    Arrays.fill(upper, 0, 2 * width, 9);
    LogisticRegression estimator =
        new LogisticRegression()
            .setLowerBoundsOnCoefficients(Matrices.dense(width, Data.COLUMNS, lower))
            .setUpperBoundsOnCoefficients(Matrices.dense(width, Data.COLUMNS, upper))
            .setRegParam(regParam)
            .setFitIntercept(intercept)
            .setStandardization(standardise)
            .setWeightCol("weight")
            .setTol(1e-13)
            .setMaxBlockSizeInMB(0.004);
    if (boundsIntercepts) {
      estimator
          .setLowerBoundsOnIntercepts(
              Vectors.dense(Arrays.copyOf(new double[] {0.75, -9, -9}, width)))
          .setUpperBoundsOnIntercepts(Vectors.dense(Arrays.copyOf(new double[] {9, -2, 9}, width)));
    }
    compare(
        estimator,
        new org.apache.spark.ml.classification.LogisticRegression(),
        Data.rows(form, classes, mean, 8),
        (ours, theirs) -> {
          double[] coefficients = ours.coefficientMatrix().toArray();
          assertAsLow(ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
          assertThat(coefficients)
              .containsExactly(theirs.coefficientMatrix().toArray(), within(5e-4));
          assertClose(ours.interceptVector().toArray(), theirs.interceptVector().toArray(), mean);
          for (int i = 2 * width; i < coefficients.length; i++) {
            assertThat(coefficients[i]).isBetween(lower[i], upper[i]);
          }
        });
  }

  @Test
  void logisticTakesMllibsStepsAndHasItsSummaryAndThresholds() {
    compare(
        new LogisticRegression()
            .setRegParam(0.01)
            .setMaxIter(6)
            .setThreshold(0.3)
            .setWeightCol("weight"),
        new org.apache.spark.ml.classification.LogisticRegression(),
        Data.rows(Form.DENSE, 2, 0, 2),
        (ours, theirs) -> {
          assertThat(ours.summary().objectiveHistory())
              .containsExactly(theirs.summary().objectiveHistory(), within(1e-10));
          assertThat(ours.summary().accuracy())
              .isCloseTo(theirs.summary().accuracy(), within(1e-12));
          assertThat(ours.getThreshold()).isEqualTo(0.3);
        });
    var data = Data.frame(spark, Data.rows(Form.DENSE, 3, 50, 2), 2);
    LogisticRegressionModel first = new LogisticRegression().setMaxIter(3).fit(data);
    assertThat(
            new LogisticRegression()
                .setInitialModel(first)
                .fit(data)
                .summary()
                .objectiveHistory()[0])
        .isCloseTo(first.summary().objectiveHistory()[3], within(1e-12));
  }

  @ParameterizedTest
  @CsvSource({
    "DENSE,  auto,   0,    0,   true,  true,  1e3",
    "SPARSE, normal, 0.3,  0,   true,  true,  1e3",
    "MIXED,  auto,   0.3,  0,   false, false, 1",
    "MIXED,  auto,   0.2,  0.5, true,  false, 10",
    "SPARSE, l-bfgs, 0,    0,   true,  true,  1e6",
    "DENSE,  l-bfgs, 0.3,  0,   false, true,  0",
    "MIXED,  l-bfgs, 0.1,  1,   true,  true,  1e4",
    "SPARSE, l-bfgs, 0.2,  0.4, true,  false, 1e4"
  })
  void linear(
      Form form,
      String solver,
      double regParam,
      double l1,
      boolean intercept,
      boolean standardise,
      double mean) {
    compare(
        new LinearRegression()
            .setSolver(solver)
            .setRegParam(regParam)
            .setElasticNetParam(l1)
            .setFitIntercept(intercept)
            .setStandardization(standardise)
            .setWeightCol("weight")
            .setTol(1e-13)
            .setMaxIter(500)
            .setMaxBlockSizeInMB(0.004),
        new org.apache.spark.ml.regression.LinearRegression(),
        Data.rows(form, 0, mean, 3),
        (ours, theirs) -> {
          assertSameObjective(
              ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
          assertSameLine(ours, theirs, mean);
        });
  }

  @ParameterizedTest
  @CsvSource({
    "DENSE,  1.35, 0,    true,  true,  1",
    "SPARSE, 1.1,  0.1,  true,  false, 0",
    "MIXED,  2,    0.05, false, true,  1"
  })
  void huber(
      Form form,
      double epsilon,
      double regParam,
      boolean intercept,
      boolean standardise,
      double mean) {
    List<Row> rows = Data.rows(form, 0, mean, 9);
    for (int i = 0; i < rows.size(); i += 17) {
      rows.set(i, RowFactory.create(100.0 + i, rows.get(i).get(1), 1.0));
    }
    compare(
        new LinearRegression()
            .setLoss("huber")
            .setEpsilon(epsilon)
            .setRegParam(regParam)
            .setFitIntercept(intercept)
            .setStandardization(standardise)
            .setWeightCol("weight")
            .setTol(1e-13)
            .setMaxBlockSizeInMB(0.004),
        new org.apache.spark.ml.regression.LinearRegression(),
        rows,
        (ours, theirs) -> {
          assertAsLow(ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
          assertSameLine(ours, theirs, mean);
          assertThat(ours.scale()).isCloseTo(theirs.scale(), within(1e-4));
        });
  }

  @ParameterizedTest
  @CsvSource({"DENSE, 0, true", "SPARSE, 0.1, true", "MIXED, 0, false"})
  void theNormalEquationsGiveStandardErrors(Form form, double regParam, boolean intercept) {
    List<Row> varying =
        Data.rows(form, 0, 100, 4).stream()
            .map(
                row -> {
                  Vector rest =
                      Vectors.dense(
                          Arrays.copyOfRange(row.<Vector>getAs(1).toArray(), 2, Data.COLUMNS));
                  return RowFactory.create(row.get(0), rest.compressed(), row.get(2));
                })
            .toList();
    compare(
        new LinearRegression()
            .setRegParam(regParam)
            .setFitIntercept(intercept)
            .setWeightCol("weight"),
        new org.apache.spark.ml.regression.LinearRegression(),
        varying,
        (ours, theirs) -> {
          assertSameLine(ours, theirs, 0);
          assertThat(ours.summary().coefficientStandardErrors())
              .containsExactly(theirs.summary().coefficientStandardErrors(), within(1e-7));
        });
  }

  @ParameterizedTest
  @CsvSource({"auto, 7, true", "l-bfgs, 0, false", "l-bfgs, 7, false"})
  void linearOfOneLabel(String solver, double label, boolean intercept) {
    compare(
        new LinearRegression().setSolver(solver).setFitIntercept(intercept).setTol(1e-13),
        new org.apache.spark.ml.regression.LinearRegression(),
        relabelled(label),
        (ours, theirs) -> assertSameLine(ours, theirs, 0));
  }

  /** The hinge has kinks, at which two solvers part. The dual below holds the optimum itself. */
  @ParameterizedTest
  @CsvSource({
    "DENSE, 0.1, true, true, 1e4",
    "SPARSE, 0.05, false, false, 0",
    "MIXED, 1, true, false, 10"
  })
  @Tag("slow")
  void svc(Form form, double regParam, boolean intercept, boolean standardise, double mean) {
    compare(
        new LinearSVC()
            .setRegParam(regParam)
            .setFitIntercept(intercept)
            .setStandardization(standardise)
            .setWeightCol("weight")
            .setMaxIter(25),
        new org.apache.spark.ml.classification.LinearSVC(),
        Data.rows(form, 2, mean, 5),
        (ours, theirs) -> {
          assertThat(ours.summary().objectiveHistory()[0])
              .isCloseTo(theirs.summary().objectiveHistory()[0], within(1e-12));
          double reached = last(theirs.summary().objectiveHistory());
          assertThat(last(ours.summary().objectiveHistory()))
              .isBetween(reached * 0.99, reached * 1.001);
        });
  }

  @Test
  void svcReachesTheOptimumThatItsDualProves() {
    List<Row> rows =
        Data.rows(Form.MIXED, 2, 0, 5).stream()
            .map(
                row -> {
                  double[] x = row.<Vector>getAs(1).toArray();
                  x[1] = 0;
                  return RowFactory.create(row.get(0), Vectors.dense(x), 1.0);
                })
            .toList();
    DualSvc dual = new DualSvc(rows, 0.1);
    var model =
        new LinearSVC()
            .setRegParam(0.1)
            .setFitIntercept(false)
            .setStandardization(false)
            .setTol(0)
            .setMaxIter(5000)
            .fit(Data.frame(spark, rows, 2));

    assertThat(last(model.summary().objectiveHistory()))
        .isCloseTo(dual.bound(), withinPercentage(5e-4));
    assertThat(model.coefficients().toArray()).containsExactly(dual.coefficients, within(3e-3));
  }

  /** There are many optima, so this holds the first steps against MLlib's. */
  @ParameterizedTest
  @CsvSource({"DENSE, l-bfgs, 128", "SPARSE, l-bfgs, 7", "MIXED, gd, 50"})
  void perceptron(Form form, String solver, int blockSize) {
    compare(
        new MultilayerPerceptronClassifier()
            .setLayers(new int[] {Data.COLUMNS, 6, 5, 3})
            .setSolver(solver)
            .setBlockSize(blockSize)
            .setMaxIter(12),
        new org.apache.spark.ml.classification.MultilayerPerceptronClassifier(),
        Data.rows(form, 3, 0, 6),
        (ours, theirs) -> {
          assertSameObjective(
              ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
          assertClose(ours.weights().toArray(), theirs.weights().toArray(), 0);
        });
  }

  /** Partitions, the workers of each backend, and whether rows spill all vary from case to case. */
  private static <M extends Model<M>> void compare(
      Estimator<M> ours, Estimator<M> mllib, List<Row> rows, BiConsumer<M, M> check) {
    Simulation.need();
    int turn = Math.floorMod(ours.explainParams().hashCode(), 6);
    var data = Data.frame(spark, rows, List.of(3, 2, 5).get(turn % 3));
    var reference = ours instanceof MultilayerPerceptronClassifier ? data : data.coalesce(1);
    Estimator<M> peer = ours.copyValues(mllib, ParamMap.empty());
    M expected =
        (peer.hasParam("maxBlockSizeInMB")
                ? peer.copy(new ParamMap().put(peer.getParam("maxBlockSizeInMB"), 0.0))
                : peer)
            .fit(reference);
    long violations = Simulation.counter("violations");
    for (int workers = 1; workers <= 3; workers++) {
      spark.conf().set("spark.gradring.backend", (workers + turn) % 2 == 0 ? "host" : "nccl");
      spark.conf().set("spark.gradring.dataMemory", (workers + turn) % 3 == 0 ? "9k" : "0");
      check.accept(
          ours.fit(data, new ParamMap().put(ours.getParam("numWorkers"), workers)), expected);
    }
    assertThat(Simulation.counter("violations")).isEqualTo(violations);
    assertThat(Simulation.counter("live_resources")).isZero();
  }

  private static List<Row> relabelled(double label) {
    return Data.rows(Form.MIXED, 2, 1, 7).stream()
        .map(row -> RowFactory.create(label, row.get(1), 1.0))
        .toList();
  }

  private static void assertSameLine(
      LinearRegressionModel ours, LinearRegressionModel theirs, double mean) {
    assertClose(ours.coefficients().toArray(), theirs.coefficients().toArray(), 0);
    assertClose(new double[] {ours.intercept()}, new double[] {theirs.intercept()}, mean);
  }

  private static void assertSameObjective(double[] ours, double[] theirs) {
    assertThat(last(ours)).isCloseTo(last(theirs), withinPercentage(1e-4));
  }

  /** With bounds, MLlib stops at a gradient of 1e-5, whatever the tolerance. */
  private static void assertAsLow(double[] ours, double[] theirs) {
    assertThat(last(ours)).isBetween(last(theirs) * (1 - 1e-6), last(theirs) * (1 + 1e-12));
    assertThat(ours.length).as("iterations").isLessThanOrEqualTo(2 * theirs.length);
  }

  /** An intercept takes up a coefficient's error times its column's {@code mean}. */
  private static void assertClose(double[] ours, double[] theirs, double mean) {
    assertThat(ours).containsExactly(theirs, within(1e-4 * Math.max(1, mean / 10)));
  }

  private static double last(double[] history) {
    return history[history.length - 1];
  }
}
