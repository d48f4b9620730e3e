package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.Data.Form;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.OneVsRest;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The estimators among the rest of Spark ML, and with input that is wrong. */
class EstimatorsIT {
  private static final AtomicInteger CALLS_LEFT = new AtomicInteger();

  private static SparkSession spark;

  @TempDir Path folder;

  /** With an exposure, so that it has a field to save. It fails when its calls run out. */
  record Poisson(double exposure) implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      if (CALLS_LEFT.decrementAndGet() == 0) {
        throw new IllegalStateException("out of calls");
      }
      Arrays.setAll(losses, i -> predict(margins[i]) - labels[i] * margins[i]);
      Arrays.setAll(slopes, i -> predict(margins[i]) - labels[i]);
    }

    @Override
    public double predict(double margin) {
      return exposure * Math.exp(margin);
    }
  }

  @BeforeAll
  static void startSpark() {
    spark =
        Sessions.start(
            Sessions.local(2)
                .set("spark.gradring.backend", "host")
                .set("spark.sql.shuffle.partitions", "2"));
  }

  @AfterEach
  void resetSettings() {
    spark.conf().unset("spark.gradring.dataMemory");
    spark.conf().unset("spark.gradring.startTimeout");
  }

  @AfterAll
  static void stopSpark() throws IOException {
    spark.close();
  }

  @Test
  void badRowsAreNamedWithTheirColumnAndValue() {
    Vector fine = Vectors.dense(1, 2);
    Map<Row, String> cases =
        Map.of(
            RowFactory.create(0.0, null, 1.0), "'features' holds null",
            RowFactory.create(
                    0.0, Vectors.sparse(2, new int[] {1}, new double[] {Double.NaN}), 1.0),
                "'features' holds NaN at index 1",
            RowFactory.create(0.0, Vectors.dense(Double.NEGATIVE_INFINITY, 0), 1.0),
                "'features' holds -Infinity at index 0",
            RowFactory.create(0.0, Vectors.dense(1, 2, 3), 1.0),
                "'features' has vectors of size 2 and of size 3",
            RowFactory.create(null, fine, 1.0), "'label' holds null",
            RowFactory.create(-1.0, fine, 1.0), "'label' holds -1.0",
            RowFactory.create(0.5, fine, 1.0), "'label' holds 0.5",
            RowFactory.create(1e9, fine, 1.0), "'label' holds 1.0E9",
            RowFactory.create(0.0, fine, -2.0), "'weight' holds -2.0");
    LogisticRegression logistic = new LogisticRegression().setWeightCol("weight");
    cases.forEach(
        (row, message) -> {
          for (int partitions = 1; partitions <= 2; partitions++) {
            refused(
                logistic,
                Data.frame(spark, List.of(RowFactory.create(1.0, fine, 1.0), row), partitions),
                message);
          }
        });
    refused(
        logistic,
        Data.frame(spark, List.of(RowFactory.create(1.0, fine, 0.0)), 1),
        "'weight' add up to 0.0");
    refused(logistic, spark.createDataFrame(List.of(), Data.SCHEMA), "'features' has no rows");
    refused(
        new LinearRegression(),
        Data.frame(spark, List.of(RowFactory.create(Double.NaN, fine, 1.0)), 1),
        "'label' holds NaN");
    refused(new LinearSVC(), classes(3), "'label' holds 2.0");
    refused(
        perceptron().setLayers(new int[] {5, 3}), classes(3), "size 24, but layers begins with 5");
  }

  @Test
  void aLabelPastTheLastClassNamesWhatSetsTheClasses() {
    Map.<Estimator<?>, String>of(
            new LogisticRegression().setFamily("binomial"),
            "the family is binomial",
            perceptron().setLayers(new int[] {Data.COLUMNS, 2}),
            "layers ends with 2",
            new LinearSVC(),
            "OneVsRest")
        .forEach(
            (estimator, cause) ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> estimator.fit(classes(3)))
                    .withMessageContainingAll("'label' holds 2.0", cause)
                    .withMessageNotContaining("StringIndexer"));
  }

  @Test
  void parametersThatWouldHaveNoEffectAreRefusedByName() {
    Dataset<Row> data = classes(2);

    refused(perceptron().setCompression("float16"), data, "parameter compression");
    refused(perceptron().setSolver("adam").setBlockSize(5), data, "parameter blockSize");
    refused(new LogisticRegression().setThresholds(new double[] {1, 2, 3}), data, "3 thresholds");
  }

  @Test
  @Tag("slow")
  void aPipelineSavesAndLoadsAndItsModelNeedsNoGradring() throws IOException {
    List<PipelineStage> stages =
        List.of(
            new LogisticRegression()
                .setNumWorkers(1)
                .setPredictionCol("a")
                .setRawPredictionCol("")
                .setProbabilityCol(""),
            new LinearSVC().setMaxIter(5).setPredictionCol("b").setRawPredictionCol(""),
            new LinearRegression().setRegParam(0.1).setPredictionCol("c"),
            perceptron()
                .setSolver("adam")
                .setReduce("adasum")
                .setCompression("bfloat16")
                .setMaxIter(5)
                .setPredictionCol("d"));
    new Pipeline().setStages(stages.toArray(PipelineStage[]::new)).save(path("pipeline"));
    Pipeline loaded = Pipeline.load(path("pipeline")).copy(ParamMap.empty());
    assertThat(((LogisticRegression) loaded.getStages()[0]).getNumWorkers()).isEqualTo(1);
    assertThat(((MultilayerPerceptronClassifier) loaded.getStages()[3]).getSolver())
        .isEqualTo("adam");

    PipelineModel model = loaded.fit(classes(2));
    model.save(path("model"));
    assertThat(PlainSparkPredictions.inPlainSpark(path("model")))
        .containsExactly(PlainSparkPredictions.of(model, spark));
  }

  @Test
  @Tag("slow")
  void crossValidationWaitsItsTurnForSlotsAndOneVsRestAgreesWithMllib() {
    // Less than the queue of fits takes, and more than one start does.
    spark.conf().set("spark.gradring.startTimeout", "5s");
    Dataset<Row> data = classes(3).cache();
    List<double[]> metrics = new ArrayList<>();
    List<List<Row>> predictions = new ArrayList<>();
    for (var estimator :
        List.of(
            new LogisticRegression().setCheckpointDir(path("fits")),
            new org.apache.spark.ml.classification.LogisticRegression())) {
      estimator.setMaxIter(4).setWeightCol("weight");
      metrics.add(
          new CrossValidator()
              .setEstimator(estimator)
              .setEvaluator(new MulticlassClassificationEvaluator().setMetricName("logLoss"))
              .setEstimatorParamMaps(
                  new ParamGridBuilder()
                      .addGrid(estimator.regParam(), new double[] {0, 0.01, 0.1, 1})
                      .build())
              .setNumFolds(2)
              .setParallelism(4)
              .fit(data)
              .avgMetrics());
      predictions.add(
          new OneVsRest()
              .setClassifier(estimator)
              .setWeightCol("weight")
              .setParallelism(3)
              .fit(data)
              .transform(data)
              .select("prediction")
              .collectAsList());
    }
    assertThat(metrics.get(0)).containsExactly(metrics.get(1), within(1e-8));
    assertThat(predictions.get(0)).isEqualTo(predictions.get(1));
  }

  @Test
  void aCustomLossFindsMllibsPoissonModelAndSavesAndLoads() throws IOException {
    Dataset<Row> counts = counts();
    var expected =
        new GeneralizedLinearRegression()
            .setFamily("poisson")
            .setWeightCol("weight")
            .setTol(1e-10)
            .fit(counts);
    new CustomRegression()
        .setLoss(new Poisson(2))
        .setWeightCol("weight")
        .setTol(1e-12)
        .save(path("estimator"));
    CustomRegression.load(path("estimator")).fit(counts).copy(ParamMap.empty()).save(path("model"));
    CustomRegressionModel model = CustomRegressionModel.load(path("model"));
    assertThat(model.coefficients().toArray())
        .containsExactly(expected.coefficients().toArray(), within(1e-6));
    assertThat(model.intercept() + Math.log(2)).isCloseTo(expected.intercept(), within(1e-6));
    assertThat(model.transform(counts).head().<Double>getAs("prediction"))
        .isCloseTo(expected.predict(counts.head().getAs("features")), within(1e-5));

    CustomRegressionModel ofLambda =
        new CustomRegression().setLoss((margins, labels, losses, slopes) -> {}).fit(counts);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> ofLambda.write().overwrite().save(path("model")))
        .withMessageContaining("Make it a record");
    assertThat(CustomRegressionModel.load(path("model")).getLoss()).isEqualTo(new Poisson(2));
  }

  @Test
  void aFailedFitResumesFromItsCheckpointOnOtherWorkers() {
    CustomRegression estimator =
        new CustomRegression().setLoss(new Poisson(1)).setTol(1e-12).setNumWorkers(1);
    CustomRegressionModel whole = estimator.fit(counts());
    estimator.setCheckpointDir(path("fits")).setCheckpointInterval(3);
    CALLS_LEFT.set(7);
    assertThatThrownBy(() -> estimator.fit(counts())).hasMessageContaining("out of calls");
    assertThat(folder.resolve("fits").toFile().listFiles()[0].list())
        .singleElement()
        .asString()
        .startsWith("step-000000000003");
    CustomRegressionModel resumed = estimator.setNumWorkers(2).fit(counts());
    assertThat(resumed.objectiveHistory()).startsWith(Arrays.copyOf(whole.objectiveHistory(), 4));
    assertThat(resumed.objectiveHistory()[4])
        .as("the step after forgetting the curvature")
        .isNotCloseTo(whole.objectiveHistory()[4], within(1e-12));
    assertThat(resumed.coefficients().toArray())
        .containsExactly(whole.coefficients().toArray(), within(1e-6));
  }

  @Test
  void aFitFromAnotherInitialModelDoesNotResumeThisOnes() {
    Dataset<Row> data = classes(2);
    LogisticRegression estimator =
        new LogisticRegression()
            .setMaxIter(2)
            .setCheckpointInterval(1)
            .setCheckpointDir(path("fits"));
    var first = estimator.fit(data);
    double[] history = estimator.setInitialModel(first).fit(data).summary().objectiveHistory();
    assertThat(history[0]).isCloseTo(first.summary().objectiveHistory()[2], within(1e-9));
  }

  @Test
  void miniBatchesOfSpilledRowsVisitEachRowOnceAnEpoch() {
    List<Row> many = new ArrayList<>();
    for (int copy = 0; copy < 40; copy++) {
      many.addAll(Data.rows(Form.DENSE, 3, 0, copy));
    }
    Dataset<Row> data = Data.frame(spark, many, 2);
    double atStart =
        perceptron().setMaxIter(0).setBlockSize(1).fit(data).summary().objectiveHistory()[0];
    spark.conf().set("spark.gradring.dataMemory", "600k");
    assertThat(
            perceptron()
                .setSolver("sgd")
                .setStepSize(1e-30)
                .setTol(0)
                .setMaxIter(2)
                .setBatchSize(999)
                .fit(data)
                .summary()
                .objectiveHistory())
        .containsExactly(new double[] {atStart, atStart}, within(2e-7));
  }

  private static Dataset<Row> counts() {
    return Data.frame(
        spark,
        Data.rows(Form.MIXED, 4, 1, 1).stream()
            .map(
                row ->
                    RowFactory.create(
                        row.get(0),
                        Vectors.dense(Arrays.copyOfRange(row.<Vector>getAs(1).toArray(), 2, 9)),
                        row.get(2)))
            .toList(),
        1);
  }

  private static MultilayerPerceptronClassifier perceptron() {
    return new MultilayerPerceptronClassifier().setLayers(new int[] {Data.COLUMNS, 5, 3});
  }

  private static Dataset<Row> classes(int count) {
    return Data.frame(spark, Data.rows(Form.MIXED, count, 0, 1), 2);
  }

  private static void refused(Estimator<?> estimator, Dataset<Row> data, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> estimator.fit(data))
        .withMessageStartingWith("Cannot fit")
        .withMessageContaining(message);
  }

  private String path(String name) {
    return folder.resolve(name).toString();
  }
}
