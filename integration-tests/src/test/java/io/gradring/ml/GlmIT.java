package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.ml.Data.Form;
import io.gradring.ml.run.task.FitPace;
import io.gradring.spark.slots.ScalaLists;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.commons.math3.stat.descriptive.moment.Variance;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.RFormula;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Generalized linear regression, with MLlib as the oracle. */
class GlmIT {
  private static SparkSession spark;

  @BeforeAll
  static void startSpark() {
    spark = Sessions.start(Sessions.local(3));
  }

  @AfterAll
  static void stopSpark() throws IOException {
    spark.close();
  }

  @BeforeEach
  void useTheHost() {
    spark.conf().set("spark.gradring.backend", "host");
    spark.conf().set("spark.gradring.dataMemory", "0");
  }

  @ParameterizedTest
  @CsvSource({
    "gaussian, identity, DENSE,  0.3,  true,  true",
    "gaussian, identity, SPARSE, 0.3,  false, false",
    "gaussian, log,      MIXED,  0,    true,  true",
    "gaussian, inverse,  DENSE,  0,    false, false",
    "binomial, logit,    SPARSE, 0.01, true,  true",
    "Binomial, Probit,   DENSE,  0,    true,  true",
    "binomial, cloglog,  MIXED,  0,    false, false",
    "poisson,  log,      DENSE,  0.1,  true,  true",
    "poisson,  identity, SPARSE, 0,    true,  false",
    "poisson,  sqrt,     DENSE,  0.01, false, true",
    "gamma,    inverse,  SPARSE, 0,    false, true",
    "gamma,    identity, DENSE,  0,    true,  true",
    "gamma,    log,      MIXED,  0.05, true,  false"
  })
  void everyFamilyAndLink(
      String family,
      String link,
      Form form,
      double regParam,
      boolean intercept,
      boolean weightsAndOffsets) {
    GeneralizedLinearRegression estimator =
        weightsAndOffsets ? weighted(family) : new GeneralizedLinearRegression().setFamily(family);
    compare(
        estimator.setLink(link).setRegParam(regParam).setFitIntercept(intercept),
        GlmData.rows(family.toLowerCase(Locale.ROOT), form, link.hashCode()));
  }

  @ParameterizedTest
  @CsvSource({"1.5, , DENSE", "1.2, 0, SPARSE", "1, 0.7, MIXED", "3, -1, DENSE", "0, 2, SPARSE"})
  void tweedie(double variancePower, @Nullable Double linkPower, Form form) {
    GeneralizedLinearRegression estimator = weighted("tweedie").setVariancePower(variancePower);
    compare(
        linkPower == null ? estimator : estimator.setLinkPower(linkPower),
        GlmData.rows(variancePower >= 1 && variancePower < 2 ? "tweedie" : "gamma", form, 1));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void startsWhereMllibDoes(int iterations) {
    compare(
        weighted("poisson").setRegParam(0.5).setMaxIter(iterations),
        GlmData.rows("poisson", Form.DENSE, 2));
  }

  /** MLlib's steps overshoot here, and then crawl back or leave the link's range. */
  @ParameterizedTest
  @CsvSource({"4, 0", "4, 0.1", "2, 0", "8, 0"})
  void reachesTheOptimumOfHeavyTailsInTheDefaultIterations(double noise, double regParam) {
    for (int seed = 0; seed < 6; seed++) {
      Random random = new Random(seed);
      double[] x = DoubleStream.generate(random::nextGaussian).limit(80).toArray();
      double[] y =
          Arrays.stream(x).map(v -> Math.exp(0.5 + v + noise * random.nextGaussian())).toArray();
      List<Row> rows =
          IntStream.range(0, x.length)
              .mapToObj(i -> RowFactory.create(y[i], Vectors.dense(x[i]), 1.0, 0.0))
              .toList();
      var model =
          new GeneralizedLinearRegression()
              .setFamily("gamma")
              .setLink("log")
              .setRegParam(regParam)
              .setNumWorkers(1 + seed % 2)
              .fit(GlmData.frame(spark, rows));
      double slope = model.coefficients().apply(0);
      // The deviance is convex, so its optimum is where its gradient is 0.
      double[] gradient = {regParam * slope, 0};
      for (int i = 0; i < x.length; i++) {
        double residual = 1 - y[i] / Math.exp(model.intercept() + slope * x[i]);
        gradient[0] += residual * x[i] / x.length;
        gradient[1] += residual / x.length;
      }
      assertThat(gradient).as("seed %d", seed).containsExactly(new double[2], within(1e-5));
      assertThat(model.summary().numIterations()).isLessThan(26);
      if (regParam == 0) {
        // Under this link the expected information is that of ordinary least squares.
        double spread = new Variance(false).evaluate(x) * x.length;
        assertThat(model.summary().coefficientStandardErrors()[0])
            .isCloseTo(Math.sqrt(model.summary().dispersion() / spread), withinPercentage(1e-4));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(doubles = {0, 0.5})
  void linearRegressionFitsAnInterceptAloneToo(double regParam) {
    var data =
        new RFormula()
            .setFormula("y ~ 1")
            .fit(spark.range(9).selectExpr("id * id y"))
            .transform(spark.range(9).selectExpr("id * id y"));
    var ours = new LinearRegression().setRegParam(regParam).fit(data);
    var theirs =
        new org.apache.spark.ml.regression.LinearRegression().setRegParam(regParam).fit(data);
    assertThat(ours.intercept()).isCloseTo(theirs.intercept(), within(1e-12));
    assertClose(
        ours.summary().coefficientStandardErrors(),
        theirs.summary().coefficientStandardErrors(),
        1e-9);
  }

  @Test
  void fitsAnInterceptAlone() {
    compare(
        weighted("poisson"),
        GlmData.withFeatures(GlmData.rows("poisson", Form.DENSE, 3), x -> new double[0]));
  }

  /** With offsets, the null deviance takes a second fit, of no features. */
  @Test
  void hasTheRestOfMllibsSummary() {
    var data = GlmData.frame(spark, "gamma", Form.MIXED, 4);
    var estimator = weighted("gamma").setLink("log").setLinkPredictionCol("margin");
    var ours = estimator.fit(data).summary();
    var theirs = mllib(estimator).fit(data).summary();

    assertClose(statistics(ours), statistics(theirs), 1e-8);
    assertClose(ours.pValues(), theirs.pValues(), 1e-8);
    assertThat(ours.predictions().columns()).isEqualTo(theirs.predictions().columns());
  }

  /** MLlib's quasi-Newton fallback stops early, so the oracle is its fit without those columns. */
  @Test
  void dependentColumnsShareACoefficientAndAConstantOneHasNone() {
    List<Row> rows = GlmData.rows("poisson", Form.DENSE, 5);
    var plain = mllib(weighted("poisson")).fit(GlmData.frame(spark, rows));
    double[] expected = plain.coefficients().toArray().clone();
    expected[0] /= 2;

    try (Logs logs = new Logs()) {
      var model =
          weighted("poisson")
              .setNumWorkers(2)
              .fit(
                  GlmData.frame(
                      spark, GlmData.withFeatures(rows, x -> ArrayUtils.addAll(x, 4 * x[0], 0.1))));
      assertClose(
          numbers(model), ArrayUtils.addAll(expected, expected[0] / 4, 0, plain.intercept()), 1e-8);
      assertThatThrownBy(() -> model.summary().tValues())
          .isInstanceOf(UnsupportedOperationException.class);
      assertThat(logs.lines())
          .filteredOn(line -> line.matches("WARN.*no standard errors.*"))
          .hasSize(1);
    }
  }

  @Test
  void aLargeMeanCostsDenseRowsNoDigits() {
    List<Row> rows = GlmData.rows("poisson", Form.DENSE, 6);
    List<Row> moved =
        GlmData.withFeatures(rows, x -> Arrays.stream(x).map(value -> value + 1e7).toArray());
    assertClose(
        weighted("poisson").fit(GlmData.frame(spark, moved)).coefficients().toArray(),
        mllib(weighted("poisson")).fit(GlmData.frame(spark, rows)).coefficients().toArray(),
        1e-6);
  }

  @Test
  void equalLabelsGiveOnlyAnIntercept() {
    var data = GlmData.frame(spark, "gamma", Form.DENSE, 7).withColumn("label", functions.lit(0.3));
    var estimator = new GeneralizedLinearRegression().setRegParam(0.1).setWeightCol("weight");
    assertClose(
        numbers(estimator.fit(data)), ArrayUtils.add(new double[GlmData.COLUMNS], 0.3), 1e-14);
    assertRefused(estimator.setFitIntercept(false), data, "regParam has no scale");
  }

  @Test
  void float32RowsGiveNearlyTheSameModel() {
    var data = GlmData.frame(spark, "poisson", Form.MIXED, 8);
    double[] exact = numbers(weighted("poisson").fit(data));
    assertThat(numbers(weighted("poisson").setPrecision("float32").fit(data)))
        .isNotEqualTo(exact)
        .containsExactly(exact, within(1e-5));
  }

  @Test
  void resumesOnOtherWorkersButNotWithOtherOffsets(@TempDir Path folder) {
    var data = GlmData.frame(spark, "poisson", Form.MIXED, 9);
    var estimator =
        weighted("poisson").setCheckpointDir(folder.toString()).setCheckpointInterval(2);
    var first = estimator.setNumWorkers(1).fit(data);
    int iterations = first.summary().numIterations();

    var resumed = estimator.setNumWorkers(3).fit(data);
    assertThat(FitPace.of(resumed).resumedAtStep())
        .isPositive()
        .isEqualTo((iterations - 1) / 2 * 2L);
    assertThat(resumed.summary().numIterations()).isEqualTo(iterations);
    assertClose(resumed.summary().tValues(), first.summary().tValues(), 1e-9);

    var other = estimator.fit(data.withColumn("offset", functions.expr("2 * offset")));
    assertThat(FitPace.of(other).resumedAtStep()).isZero();
  }

  @Test
  void settingsThatShareARunGiveTheirOwnModels() {
    var data = GlmData.frame(spark, "gamma", Form.MIXED, 13);
    var estimator = weighted("gamma").setNumWorkers(2);
    List<ParamMap> maps =
        List.of(
            new ParamMap().put(estimator.link(), "log"),
            new ParamMap().put(estimator.family(), "gaussian"));
    var models = ScalaLists.toJava(estimator.fit(data, ScalaLists.of(maps)));
    for (int i = 0; i < maps.size(); i++) {
      assertClose(
          numbers(models.get(i)), numbers(mllib(estimator.copy(maps.get(i))).fit(data)), 1e-8);
    }
  }

  /** The bad label is on the last of three workers. */
  @ParameterizedTest
  @CsvSource({
    "binomial, logit,   1.5, from 0 to 1",
    "poisson,  log,     -1,  of at least 0",
    "gamma,    log,     0,   above 0",
    "gaussian, log,     -2,  link has no value",
    "gaussian, inverse, 0,   link has no value"
  })
  void refusesALabelOutOfRange(String family, String link, double label, String rule) {
    List<Row> rows = GlmData.rows(family, Form.DENSE, 10);
    rows.add(RowFactory.create(label, rows.get(0).get(1), 1.0, 0.0));
    assertRefused(
        weighted(family).setLink(link).setNumWorkers(3),
        GlmData.frame(spark, rows),
        "'label' holds " + label,
        rule);
  }

  @Test
  void refusesTooManyFeaturesNothingToFitAndAModelOutOfItsLinksRange() {
    List<Row> rows = GlmData.rows("gamma", Form.DENSE, 11).subList(0, 30);
    assertRefused(
        weighted("gamma"),
        GlmData.frame(spark, GlmData.withFeatures(rows, x -> new double[4097])),
        "4097 features",
        "at most 4096");
    var empty = GlmData.frame(spark, GlmData.withFeatures(rows, x -> new double[0]));
    assertRefused(weighted("gamma").setFitIntercept(false), empty, "Set fitIntercept to true");
    assertRefused(new LinearRegression().setFitIntercept(false), empty, "vectors of size 0");
    // Without an intercept, some margins are negative, and have no square root.
    assertRefused(
        weighted("tweedie").setVariancePower(3).setFitIntercept(false),
        GlmData.frame(spark, GlmData.withFeatures(rows, x -> new double[] {x[0] - 1}))
            .withColumn("offset", functions.lit(0)),
        "left the range of its link");
  }

  @Test
  void savesAndLoadsAndIsMadePortable(@TempDir Path folder) throws IOException {
    weighted("poisson").setLink("sqrt").setNumWorkers(2).save(folder + "/estimator");
    GeneralizedLinearRegression loaded = GeneralizedLinearRegression.load(folder + "/estimator");
    assertThat(loaded.getLink()).isEqualTo("sqrt");
    assertThat(loaded.getNumWorkers()).isEqualTo(2);

    var tuned =
        new org.apache.spark.ml.tuning.TrainValidationSplit()
            .setEstimator(loaded)
            .setEstimatorParamMaps(new ParamMap[] {new ParamMap()})
            .setEvaluator(new RegressionEvaluator())
            .fit(GlmData.frame(spark, "poisson", Form.DENSE, 12));
    Estimator<?> plain = Portable.of(tuned).getEstimator();
    assertThat(plain)
        .isExactlyInstanceOf(org.apache.spark.ml.regression.GeneralizedLinearRegression.class);
    assertThat(plain.getOrDefault(plain.getParam("link"))).isEqualTo("sqrt");
  }

  private static GeneralizedLinearRegression weighted(String family) {
    return new GeneralizedLinearRegression()
        .setFamily(family)
        .setWeightCol("weight")
        .setOffsetCol("offset");
  }

  private static org.apache.spark.ml.regression.GeneralizedLinearRegression mllib(
      GeneralizedLinearRegression ours) {
    return ours.copyValues(
        new org.apache.spark.ml.regression.GeneralizedLinearRegression(), ParamMap.empty());
  }

  /** The workers of each backend, and whether rows spill, vary from case to case. */
  private static void compare(GeneralizedLinearRegression ours, List<Row> rows) {
    Simulation.need();
    int turn = Math.floorMod(ours.explainParams().hashCode(), 6);
    var data = GlmData.frame(spark, rows);
    var expected = mllib(ours).fit(data.coalesce(1));
    long violations = Simulation.counter("violations");
    for (int workers = 1; workers <= 3; workers++) {
      spark.conf().set("spark.gradring.backend", (workers + turn) % 2 == 0 ? "host" : "nccl");
      spark.conf().set("spark.gradring.dataMemory", (workers + turn) % 3 == 0 ? "9k" : "0");
      var model = ours.setNumWorkers(workers).fit(data);
      assertClose(numbers(model), numbers(expected), 1e-8);
      assertThat(model.summary().numIterations()).isEqualTo(expected.summary().numIterations());
      assertClose(
          model.summary().coefficientStandardErrors(),
          expected.summary().coefficientStandardErrors(),
          1e-8);
    }
    assertThat(Simulation.counter("violations")).isEqualTo(violations);
    assertThat(Simulation.counter("live_resources")).isZero();
  }

  private static double[] numbers(GeneralizedLinearRegressionModel model) {
    return ArrayUtils.add(model.coefficients().toArray(), model.intercept());
  }

  private static double[] statistics(GeneralizedLinearRegressionTrainingSummary summary) {
    return ArrayUtils.addAll(
        summary.tValues(),
        summary.deviance(),
        summary.nullDeviance(),
        summary.dispersion(),
        summary.aic(),
        (double) summary.degreesOfFreedom());
  }

  private static void assertClose(double[] ours, double[] theirs, double relative) {
    assertThat(ours).hasSameSizeAs(theirs);
    for (int i = 0; i < ours.length; i++) {
      assertThat(ours[i])
          .as("element %d", i)
          .isFinite()
          .isCloseTo(theirs[i], within(relative * (0.01 + Math.abs(theirs[i]))));
    }
  }

  private static void assertRefused(Estimator<?> estimator, Dataset<Row> data, String... words) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> estimator.fit(data))
        .withMessageContainingAll(words);
  }
}
