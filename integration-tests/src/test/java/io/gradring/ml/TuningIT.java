package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.Data.Form;
import io.gradring.spark.slots.ScalaLists;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.IndexToString;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The tuners beside MLlib's, which draw the folds, transform and evaluate in their own way. */
class TuningIT {
  private static final double[] PENALTIES = {0.3, 0.001, 0.03, 0.1};
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(3).set("spark.sql.shuffle.partitions", "2"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void choosesMllibsSettingWithItsMetricsInOneRun() {
    Dataset<Row> data = frame(Form.DENSE, 2).repartition(2).cache();
    var ours = new LogisticRegression("shared").setTol(1e-10).setNumWorkers(2);
    var theirs = new org.apache.spark.ml.classification.LogisticRegression("shared").setTol(1e-10);
    ParamMap[] grid =
        new ParamGridBuilder().addGrid(ours.regParam(), new double[] {3, 0.1, 1}).build();
    CrossValidator tuner =
        tuner(ours, grid, new BinaryClassificationEvaluator()).setNumFolds(2).setSeed(7);

    CrossValidatorModel found = inRuns(1, () -> tuner.fit(data));
    CrossValidatorModel expected = mllib(tuner).setEstimator(theirs).fit(data);

    assertThat(found).isExactlyInstanceOf(CrossValidatorModel.class);
    assertThat(found.parent()).isSameAs(tuner);
    assertThat(found.hasSubModels()).isFalse();
    assertThat(found.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
    var best = (LogisticRegressionModel) found.bestModel();
    var expectedBest = (LogisticRegressionModel) expected.bestModel();
    assertThat(best.getRegParam()).isEqualTo(expectedBest.getRegParam());
    assertThat(best.coefficients().toArray())
        .containsExactly(expectedBest.coefficients().toArray(), within(1e-6));
    assertThat(best.summary().accuracy()).isEqualTo(expectedBest.summary().accuracy());
  }

  static Stream<Arguments> searches() {
    var weighted = new MulticlassClassificationEvaluator().setWeightCol("weight");
    var regression = new RegressionEvaluator();
    var logistic = new LogisticRegression().setWeightCol("weight");
    return Stream.of(
        Arguments.of(Form.SPARSE, 2, 3, "host", logistic, new BinaryClassificationEvaluator()),
        Arguments.of(
            Form.MIXED,
            2,
            2,
            "nccl",
            new LogisticRegression().setElasticNetParam(0.5).setThreshold(0.3),
            weighted),
        Arguments.of(
            Form.MIXED,
            3,
            1,
            "host",
            new LogisticRegression().setThresholds(new double[] {1, 2, 3}),
            weighted),
        Arguments.of(
            Form.SPARSE,
            2,
            2,
            "host",
            new LogisticRegression()
                .setLowerBoundsOnCoefficients(
                    Matrices.dense(
                        1,
                        Data.COLUMNS,
                        DoubleStream.generate(() -> 0.05).limit(Data.COLUMNS).toArray())),
            new MulticlassClassificationEvaluator().setMetricName("logLoss")),
        Arguments.of(
            Form.DENSE, 0, 3, "nccl", new LinearRegression().setWeightCol("weight"), regression),
        Arguments.of(
            Form.SPARSE, 0, 2, "host", new LinearRegression().setSolver("l-bfgs"), regression),
        Arguments.of(
            Form.DENSE, 0, 1, "host", new LinearRegression().setLoss("huber"), regression));
  }

  @ParameterizedTest
  @MethodSource("searches")
  void scoresAsMllibDoes(
      Form form,
      int classes,
      int workers,
      String backend,
      Estimator<?> estimator,
      Evaluator evaluator) {
    Simulation.need();
    Dataset<Row> data = frame(form, classes);
    Estimator<?> tight = Fits.with(Fits.with(estimator, "tol", 1e-14), "maxIter", 500);
    tight.set("numWorkers", workers);
    tight.set("maxBlockSizeInMB", 0.004);
    CrossValidator tuner = tuner(tight, penalties(tight), evaluator).setNumFolds(2);
    double[] expected = mllib(tuner).fit(data).avgMetrics();

    spark.conf().set("spark.gradring.backend", backend);
    try {
      assertThat(inRuns(1, () -> tuner.fit(data)).avgMetrics())
          .containsExactly(expected, within(1e-6));
    } finally {
      spark.conf().unset("spark.gradring.backend");
    }
  }

  @Test
  void everyMetricHasMllibsDefinition() {
    List<Evaluator> ofClasses = new ArrayList<>();
    for (String name :
        "f1 accuracy weightedPrecision weightedRecall weightedTruePositiveRate weightedFalsePositiveRate weightedFMeasure truePositiveRateByLabel falsePositiveRateByLabel precisionByLabel recallByLabel fMeasureByLabel hammingLoss logLoss"
            .split(" ", -1)) {
      ofClasses.add(
          new MulticlassClassificationEvaluator()
              .setMetricName(name)
              .setMetricLabel(2)
              .setBeta(0.5)
              .setEps(0.1)
              .setWeightCol("weight"));
    }
    compareMetrics(new LogisticRegression(), frame(Form.MIXED, 3), ofClasses);

    List<Evaluator> ofNumbers =
        new ArrayList<>(
            List.of(new RegressionEvaluator().setMetricName("r2").setThroughOrigin(true)));
    for (String name : List.of("rmse", "mse", "r2", "mae", "var")) {
      ofNumbers.add(new RegressionEvaluator().setMetricName(name).setWeightCol("weight"));
    }
    compareMetrics(new LinearRegression(), frame(Form.MIXED, 0), ofNumbers);
  }

  @Test
  void curvesHaveMllibsTiesBinsAndEnds() {
    List<Evaluator> curves = new ArrayList<>();
    for (String name : List.of("areaUnderROC", "areaUnderPR")) {
      curves.add(new BinaryClassificationEvaluator().setMetricName(name).setWeightCol("weight"));
      curves.add(new BinaryClassificationEvaluator().setMetricName(name).setNumBins(7));
      curves.add(
          new BinaryClassificationEvaluator()
              .setMetricName(name)
              .setRawPredictionCol("prediction"));
    }
    Dataset<Row> data = frame(Form.MIXED, 2);
    // Each row comes twice, the second time with the other label for some.
    Dataset<Row> twice =
        data.union(data.withColumn("label", functions.expr("IF(weight > 1, 1 - label, label)")));
    compareMetrics(new LinearSVC().setMaxIter(5).setThreshold(0.2), twice, curves);
    compareMetrics(
        new LogisticRegression(),
        twice,
        List.of(new BinaryClassificationEvaluator().setRawPredictionCol("probability")));
  }

  @Test
  void aGeneralizedLinearModelIsScoredWithItsLinkAndOffsets() {
    var poisson =
        new GeneralizedLinearRegression()
            .setFamily("poisson")
            .setOffsetCol("offset")
            .setWeightCol("weight");
    Dataset<Row> data = GlmData.frame(spark, "poisson", Form.MIXED, 1);
    compareMetrics(poisson, data, List.of(new RegressionEvaluator()));
  }

  @Test
  void takesFoldsFromAColumnAndKeepsTheirModels() {
    Dataset<Row> data =
        frame(Form.DENSE, 0)
            .withColumn("fold", functions.expr("CAST(ABS(label) * 100 AS INT) % 3"));
    var linear = new LinearRegression().setElasticNetParam(0.5).setTol(1e-14);
    // The two solvers keep their rows in different ways, so each has a run, and the best one more.
    ParamMap[] grid =
        Stream.of("l-bfgs", "normal", "l-bfgs")
            .map(solver -> new ParamMap().put(linear.solver(), solver))
            .toArray(ParamMap[]::new);
    grid[2].put(linear.regParam(), 0.5);
    CrossValidator tuner =
        tuner(linear, grid, new RegressionEvaluator()).setFoldCol("fold").setCollectSubModels(true);

    CrossValidatorModel found = inRuns(3, () -> tuner.fit(data));
    CrossValidatorModel expected = mllib(tuner).fit(data);

    assertThat(found.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-6));
    for (int fold = 0; fold < 3; fold++) {
      var model = (LinearRegressionModel) found.subModels()[fold][2];
      var other = (LinearRegressionModel) expected.subModels()[fold][2];
      assertThat(model.coefficients().toArray())
          .containsExactly(other.coefficients().toArray(), within(1e-6));
      assertThat(model.summary().numInstances()).isEqualTo(other.summary().numInstances());
    }
    assertThatThrownBy(() -> tuner.setNumFolds(2).fit(data))
        .hasStackTraceContaining("[0, 2), but got 2");
    assertThatThrownBy(() -> tuner.setNumFolds(4).fit(data))
        .hasMessageContaining("fold 3 is empty");
  }

  @Test
  void aPipelinesEarlierStagesAreFittedOnceForEachFoldAndValue() {
    var scaler = new CountedScaler("scaler");
    scaler.setInputCol("features").setOutputCol("scaled");
    var logistic =
        new LogisticRegression().setFeaturesCol("scaled").setStandardization(false).setTol(1e-14);
    var names =
        new IndexToString()
            .setInputCol("prediction")
            .setOutputCol("name")
            .setLabels(new String[] {"no", "yes"});
    CrossValidator tuner =
        tuner(
                new Pipeline().setStages(new PipelineStage[] {scaler, logistic, names}),
                new ParamGridBuilder()
                    .addGrid(scaler.withStd())
                    .addGrid(logistic.regParam(), new double[] {0.01, 1})
                    .build(),
                new MulticlassClassificationEvaluator().setMetricName("logLoss"))
            .setNumFolds(2)
            .setCollectSubModels(true);
    Dataset<Row> data = frame(Form.DENSE, 2);

    CountedScaler.FITS.set(0);
    CrossValidatorModel found = inRuns(2 * 2 + 1, () -> tuner.fit(data));
    assertThat(CountedScaler.FITS).hasValue(2 * 2 + 1);

    CrossValidatorModel expected = mllib(tuner).fit(data);
    assertThat(found.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-6));
    assertThat(names(found.bestModel(), data)).isEqualTo(names(expected.bestModel(), data));
    assertThat(names(found.subModels()[1][2], data))
        .isEqualTo(names(expected.subModels()[1][2], data));
  }

  @Test
  void whatTheWorkersCannotScoreTakesMllibsWay() {
    var linear = new LinearRegression();
    var own =
        new Evaluator() {
          private static final long serialVersionUID = 1;

          @Override
          public String uid() {
            return "own";
          }

          @Override
          public double evaluate(Dataset<?> predictions) {
            return -new RegressionEvaluator().evaluate(predictions);
          }

          @Override
          public Evaluator copy(ParamMap extra) {
            throw new UnsupportedOperationException("MLlib's tuners fit without this");
          }
        };
    for (Evaluator evaluator : List.of(own, new RegressionEvaluator().setLabelCol("weight"))) {
      var tuner =
          new TrainValidationSplit()
              .setEstimator(linear)
              .setEstimatorParamMaps(penalties(linear))
              .setEvaluator(evaluator);
      assertThat(
              inRuns(PENALTIES.length + 1, () -> tuner.fit(frame(Form.DENSE, 0)))
                  .validationMetrics())
          .hasSameSizeAs(PENALTIES);
    }
  }

  @Test
  void aBadRowIsNamedAsInOneFit() {
    var logistic = new LogisticRegression();
    Dataset<Row> data = frame(Form.DENSE, 2).withColumn("label", functions.expr("label - 1"));
    assertThatThrownBy(
            () ->
                tuner(logistic, penalties(logistic), new BinaryClassificationEvaluator()).fit(data))
        .hasStackTraceContaining("the column 'label' holds -1.0");
  }

  @Test
  void manyMapsShareARunAndGiveTheModelsOfSingleFits() {
    for (Estimator<?> estimator : Fits.all()) {

      Dataset<Row> data =
          Data.frame(spark, Fits.rows(100, 1), 2)
              .withColumn("label", functions.expr("CAST(label AS INT)"));
      // The hinge's kinks would magnify a difference in rounding.
      List<ParamMap> maps =
          Stream.of(2, 4, 0, 3)
              .map(iterations -> new ParamMap().put(estimator.getParam("maxIter"), iterations))
              .toList();
      List<? extends Model<?>> models =
          inRuns(1, () -> ScalaLists.toJava(estimator.fit(data, ScalaLists.<ParamMap>of(maps))));
      for (int i = 0; i < maps.size(); i += 3) {
        assertThat(Fits.numbers(models.get(i)))
            .containsExactly(Fits.numbers(estimator.copy(maps.get(i)), data), within(1e-10));
        assertThat(models.get(i).parent().uid()).isEqualTo(estimator.uid());
      }
    }
  }

  @Test
  void clusteringsAndProjectionsShareARunToo() {
    Dataset<Row> data = frame(Form.MIXED, 2);
    var kMeans = new KMeans();
    var pca = new PCA().setInputCol("features");
    List<KMeansModel> clusterings =
        inRuns(1, () -> ScalaLists.toJava(kMeans.fit(data, twoAndThree(kMeans.k()))));
    List<PCAModel> projections =
        inRuns(1, () -> ScalaLists.toJava(pca.fit(data, twoAndThree(pca.k()))));
    assertThat(clusterings.get(0).clusterCenters()).hasSize(2);
    assertThat(clusterings.get(1).summary().trainingCost())
        .isCloseTo(kMeans.setK(3).fit(data).summary().trainingCost(), within(1e-8));
    assertThat(projections.get(1).explainedVariance().toArray())
        .containsExactly(pca.setK(3).fit(data).explainedVariance().toArray(), within(1e-12));
  }

  @Test
  void whatATunerSavesNamesOnlyMllibsClassesAndLoadsWhole(@TempDir Path folder) throws IOException {
    var linear = new LinearRegression().setNumWorkers(2);
    CrossValidator tuner =
        tuner(linear, penalties(linear), new RegressionEvaluator()).setNumFolds(2);
    var split =
        new TrainValidationSplit()
            .setEstimator(linear)
            .setEstimatorParamMaps(penalties(linear))
            .setEvaluator(new RegressionEvaluator())
            .setTrainRatio(0.6);
    tuner.save(folder + "/tuner");
    tuner.write().overwrite().save(folder + "/tuner");
    split.save(folder + "/split");
    tuner.fit(frame(Form.DENSE, 0)).save(folder + "/model");

    CrossValidator loaded = CrossValidator.load(folder + "/tuner");
    assertThat(((LinearRegression) loaded.getEstimator()).getNumWorkers()).isEqualTo(2);
    assertThat(loaded.getNumFolds()).isEqualTo(2);
    assertThat(loaded.getSeed()).isEqualTo(tuner.getSeed());
    assertThat(TrainValidationSplit.load(folder + "/split").getTrainRatio()).isEqualTo(0.6);
    for (Estimator<?> saved :
        List.<Estimator<?>>of(
            org.apache.spark.ml.tuning.CrossValidator.load(folder + "/tuner").getEstimator(),
            org.apache.spark.ml.tuning.TrainValidationSplit.load(folder + "/split").getEstimator(),
            CrossValidatorModel.load(folder + "/model").getEstimator())) {
      assertThat(saved).isExactlyInstanceOf(org.apache.spark.ml.regression.LinearRegression.class);
    }
  }

  @Test
  void theDefaultSeedsAreMllibs() {
    assertThat(new CrossValidator().getSeed())
        .isEqualTo(new org.apache.spark.ml.tuning.CrossValidator().getSeed());
    assertThat(new TrainValidationSplit().getSeed())
        .isEqualTo(new org.apache.spark.ml.tuning.TrainValidationSplit().getSeed());
  }

  /** Scores the very models of the search once more, with MLlib's evaluator on MLlib's split. */
  private static void compareMetrics(
      Estimator<?> estimator, Dataset<Row> data, List<Evaluator> evaluators) {
    Dataset<Row> validation = data.randomSplit(new double[] {0.5, 0.5}, 3)[1].coalesce(1).cache();
    for (int i = 0; i < evaluators.size(); i++) {
      Evaluator evaluator = evaluators.get(i);
      ParamMap point = new ParamMap().put(estimator.getParam("numWorkers"), 3 - i % 3);
      if (estimator.hasParam("maxBlockSizeInMB")) {
        point.put(estimator.getParam("maxBlockSizeInMB"), 0.004);
      }
      var tuner =
          new TrainValidationSplit()
              .setEstimator(estimator)
              .setEstimatorParamMaps(new ParamMap[] {point})
              .setEvaluator(evaluator)
              .setTrainRatio(0.5)
              .setSeed(3)
              .setCollectSubModels(true);
      TrainValidationSplitModel found = inRuns(1, () -> tuner.fit(data));
      assertThat(found.validationMetrics()[0])
          .as(evaluator.explainParams())
          .isCloseTo(evaluator.evaluate(found.subModels()[0].transform(validation)), within(1e-10));
    }
    validation.unpersist();
  }

  private static scala.collection.immutable.Seq<ParamMap> twoAndThree(Param<Object> param) {
    return ScalaLists.of(List.of(new ParamMap().put(param, 2), new ParamMap().put(param, 3)));
  }

  private static Dataset<Row> frame(Form form, int classes) {
    return Data.frame(spark, Data.rows(form, classes, 0, 1), 3);
  }

  private static ParamMap[] penalties(Estimator<?> estimator) {
    return Arrays.stream(PENALTIES)
        .mapToObj(value -> new ParamMap().put(estimator.getParam("regParam"), value))
        .toArray(ParamMap[]::new);
  }

  private static CrossValidator tuner(
      Estimator<?> estimator, ParamMap[] grid, Evaluator evaluator) {
    return new CrossValidator()
        .setEstimator(estimator)
        .setEstimatorParamMaps(grid)
        .setEvaluator(evaluator);
  }

  private static org.apache.spark.ml.tuning.CrossValidator mllib(CrossValidator tuner) {
    return tuner.copyValues(
        new org.apache.spark.ml.tuning.CrossValidator(tuner.uid()), ParamMap.empty());
  }

  private static List<Row> names(Model<?> model, Dataset<Row> data) {
    return model.transform(data).select("name").collectAsList();
  }

  private static <V> V inRuns(int runs, Supplier<V> work) {
    try (Logs logs = new Logs()) {
      V result = work.get();
      assertThat(logs.lines())
          .filteredOn(line -> line.matches("INFO Run \\d+ is on .*"))
          .hasSize(runs);
      return result;
    }
  }

  /** Spark copies a stage through this constructor. */
  public static final class CountedScaler extends StandardScaler {
    static final AtomicInteger FITS = new AtomicInteger();
    private static final long serialVersionUID = 1;

    public CountedScaler(String uid) {
      super(uid);
    }

    @Override
    public StandardScalerModel fit(Dataset<?> data) {
      FITS.incrementAndGet();
      return super.fit(data);
    }
  }
}
