package io.gradring.ml;

import static io.gradring.ml.RandomTrees.mllib;
import static io.gradring.ml.SameTrees.assertSame;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.ml.run.task.FitPace;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.attribute.NumericAttribute;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.functions;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.Metadata;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Trees, forests and boosting, beside MLlib's. */
class TreesIT {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(3).set("spark.sql.shuffle.partitions", "1"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @BeforeEach
  void reset() {
    spark.conf().set("spark.gradring.backend", "host");
    spark.conf().unset("spark.gradring.workers");
    spark.conf().unset("spark.gradring.dataMemory");
  }

  static LongStream seeds() {
    return LongStream.range(Long.getLong("seed", 0), Long.getLong("gradring.trees", 18));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void theModelIsMllibsOnAnyWorkersAndScoresAsIt(long seed) {
    RandomTrees drawn = new RandomTrees(seed);
    Dataset<Row> table = drawn.table(spark).cache();
    Estimator<?> estimator = drawn.estimator();
    Model<?> expected = mllib(estimator).fit(table);

    spark.conf().set("spark.gradring.workers", 1 + seed % 2);
    Model<?> model = estimator.fit(table);
    assertSame(model, expected, drawn.isExact() ? 0 : 1e-9);

    spark.conf().set("spark.gradring.workers", 3);
    spark.conf().set("spark.gradring.dataMemory", seed % 4 < 2 ? "64m" : "32k");
    assertSame(estimator.fit(table), model, 0);
    if (Simulation.isActive()) {
      spark.conf().set("spark.gradring.backend", "nccl");
      spark.conf().set("spark.gradring.workers", 1 + seed / 6 % 3);
      assertSame(estimator.fit(table), model, 0);
    }

    Dataset<Row> some = table.limit(200);
    Outcomes.assertAlike(
        PipelineModel.of(new org.apache.spark.ml.PipelineModel("one", List.<Transformer>of(model)))
            .transform(some)
            .collectAsList(),
        model.transform(some).collectAsList(),
        1e-12);
    table.unpersist();
  }

  @Test
  void aDeepForestOfAnInputOfManyBlocksIsMllibsAndHasItsSummary() {
    Dataset<Row> table = waves(30_000, 20, "double(y > 0)", 2);
    var forest = new RandomForestClassifier().setNumTrees(7).setMaxDepth(11).setMaxMemoryInMB(1);
    var expected = (RandomForestClassificationModel) mllib(forest).fit(table);
    var model = forest.setNumWorkers(3).fit(table);
    assertSame(model, expected, 0);
    assertThat(model.featureImportances()).isEqualTo(expected.featureImportances());
    assertThat(model.summary().accuracy()).isEqualTo(expected.summary().accuracy());
    assertThat(model.trees()[0].getMaxDepth()).isEqualTo(11);
  }

  /** Not a forest: where a tie goes the other way, its rows out of the bag and its draws differ. */
  @Test
  void deepRegressionsReachMllibsLoss() {
    Dataset<Row> table = waves(4000, 5, "y", 2);
    var evaluator = new RegressionEvaluator();
    for (Estimator<?> deep :
        List.of(
            new GBTRegressor().setMaxDepth(8).setMaxIter(4),
            new DecisionTreeRegressor().setMaxDepth(12))) {
      assertThat(evaluator.evaluate(deep.fit(table).transform(table)))
          .isCloseTo(
              evaluator.evaluate(mllib(deep).fit(table).transform(table)), withinPercentage(0.1));
    }
  }

  @Test
  void labelsFarFromZeroOrTinyGiveTheSameSplits() {
    var tree = new DecisionTreeRegressor().setMaxDepth(4);
    var expected = tree.fit(waves(2000, 3, "y", 1));
    Dataset<Row> far = waves(2000, 3, "y + 1e9", 1);
    var model = tree.fit(far);
    var small = tree.fit(waves(2000, 3, "y * 1e-5", 1));
    for (Row row : far.takeAsList(200)) {
      Vector features = row.getAs("features");
      assertThat(model.predict(features) - 1e9).isCloseTo(expected.predict(features), within(1e-6));
      assertThat(small.predict(features) * 1e5).isCloseTo(expected.predict(features), within(1e-9));
    }
  }

  @Test
  void aTunerHasMllibsMetricsAndModelsInOneRun() {
    Dataset<Row> classes = waves(1500, 4, "double(y > 0)", 2);
    GBTClassifier boosting = new GBTClassifier().setMinInstancesPerNode(40).setSubsamplingRate(0.8);
    assertTunedAlike(
        boosting,
        new ParamGridBuilder()
            .addGrid(boosting.maxIter(), new int[] {1, 3})
            .addGrid(boosting.maxBins(), new int[] {8, 16})
            .baseOn(new ParamMap().put(boosting.maxDepth().w(2))),
        new MulticlassClassificationEvaluator().setMetricName("logLoss"),
        classes);
    var forest = new RandomForestClassifier().setMaxDepth(3).setThresholds(new double[] {1, 3});
    assertTunedAlike(
        forest,
        new ParamGridBuilder().addGrid(forest.numTrees(), new int[] {2, 5}),
        new MulticlassClassificationEvaluator(),
        classes);
    var regression = new RandomForestRegressor().setNumTrees(3).setMinInstancesPerNode(40);
    assertTunedAlike(
        regression,
        new ParamGridBuilder().addGrid(regression.maxDepth(), new int[] {1, 2}),
        new RegressionEvaluator(),
        waves(1500, 4, "y", 2));
  }

  @Test
  void aPipelinesIndicesAreCategories() {
    Dataset<Row> table =
        spark
            .range(0, 3000, 1, 2)
            .selectExpr("concat('c', id * id % 23) AS city", "sin(id) AS x")
            .selectExpr("*", "if(hash(city) % 3 + x > 0, 'yes', 'no') AS answer");
    var forest = new RandomForestClassifier().setNumTrees(5).setLabelCol("class");
    Pipeline pipeline =
        new Pipeline()
            .setStages(
                new PipelineStage[] {
                  new StringIndexer()
                      .setInputCols(new String[] {"city", "answer"})
                      .setOutputCols(new String[] {"index", "class"}),
                  new VectorAssembler()
                      .setInputCols(new String[] {"index", "x"})
                      .setOutputCol("features"),
                  forest
                });
    PipelineStage[] plain = pipeline.getStages().clone();
    plain[2] = mllib(forest);
    var expected = new org.apache.spark.ml.Pipeline().setStages(plain).fit(table);
    PipelineModel model = pipeline.fit(table);
    assertSame(model.stages()[2], expected.stages()[2], 0);
    assertThat(((RandomForestClassificationModel) model.stages()[2]).toDebugString())
        .contains("feature 0 in {");
    var evaluator = new BinaryClassificationEvaluator().setLabelCol("class");
    assertThat(evaluator.evaluate(model.transform(table)))
        .isCloseTo(evaluator.asMllib().evaluate(expected.transform(table)), within(1e-12));
  }

  @Test
  void valuesThatNoFitTakesAreScoredAsByMllib() {
    Attribute[] attributes = {
      NumericAttribute.defaultAttr(), NominalAttribute.defaultAttr().withNumValues(70)
    };
    Dataset<Row> drawn =
        spark
            .range(0, 4000, 1, 2)
            .selectExpr("array(id % 8 - 3.5d, double(id % 70)) AS x", "sin(id % 280) AS label");
    Metadata metadata = new AttributeGroup("features", attributes).toMetadata();
    Model<?> model =
        new RandomForestRegressor()
            .setMaxBins(70)
            .setMaxDepth(7)
            .fit(
                drawn.select(
                    drawn.col("label"),
                    functions.array_to_vector(drawn.col("x")).as("features", metadata)));
    String values =
        "explode(array(double('NaN'), double('inf'), double('-inf'), double('-0'), 0d, -1d, 1d,"
            + " 2.5d, 63d, 69d, 70d, 1e300d, -1e300d, 4.9e-324d))";
    Dataset<Row> pairs =
        spark
            .range(1)
            .selectExpr(values + " AS a")
            .selectExpr("a", values + " AS b")
            .selectExpr("array(a, b) AS x");
    Dataset<Row> odd = pairs.select(functions.array_to_vector(pairs.col("x")).as("features"));

    Dataset<Row> scored =
        PipelineModel.of(new org.apache.spark.ml.PipelineModel("one", List.<Transformer>of(model)))
            .transform(odd);

    assertThat(scored.select("prediction").collectAsList())
        .hasSize(14 * 14)
        .isEqualTo(model.transform(odd).select("prediction").collectAsList());
  }

  @Test
  void aFitGoesOnFromItsCheckpointOnOtherWorkers(@TempDir Path folder) throws IOException {
    Dataset<Row> table = waves(3000, 6, "double(y > 0)", 2);
    for (Estimator<?> estimator :
        List.of(
            new GBTClassifier().setMaxIter(6).setSubsamplingRate(0.7),
            new RandomForestClassifier().setMaxDepth(6))) {
      Model<?> expected = estimator.fit(table);
      Path own = folder.resolve(estimator.uid());
      estimator.set("checkpointDir", own.toString()).set("checkpointInterval", 4);
      estimator.set("numWorkers", 2);
      assertSame(estimator.fit(table), expected, 0);
      assertThat(FitPace.of(estimator.fit(table)).resumedAtStep()).isEqualTo(6);

      try (Stream<Path> steps = Files.walk(own, 2)) {
        FileUtils.deleteDirectory(
            steps.filter(Files::isDirectory).max(Comparator.naturalOrder()).orElseThrow().toFile());
      }
      estimator.set("numWorkers", 3);
      Model<?> resumed = estimator.fit(table);
      assertThat(FitPace.of(resumed).resumedAtStep()).isEqualTo(4);
      assertSame(resumed, expected, 0);
    }
  }

  @Test
  void aLevelHasTwoCollectivesAndTwoWaitsOnAGpu() {
    Simulation.need();
    spark.conf().set("spark.gradring.backend", "nccl");
    Dataset<Row> table = waves(6000, 6, "double(y > 0)", 3);
    int levels = 4;
    long[] extra = new long[2];
    for (int sign : new int[] {-1, 1}) {
      long[] before = {Simulation.counter("collectives"), Simulation.counter("waits")};
      var forest = new RandomForestClassifier().setNumWorkers(3).setNumTrees(4);
      assertThat(forest.setMaxDepth(sign < 0 ? 2 : 2 + levels).fit(table).trees()[0].depth())
          .isEqualTo(forest.getMaxDepth());
      extra[0] += sign * (Simulation.counter("collectives") - before[0]);
      extra[1] += sign * (Simulation.counter("waits") - before[1]);
    }
    assertThat(extra).containsExactly(2L * levels * 3, 2L * levels * 3);
  }

  @Test
  void badInputIsRefusedWithItsColumn() {
    Dataset<Row> table = waves(200, 2, "double(y > 0)", 2);
    Attribute[] attributes = {
      NumericAttribute.defaultAttr(), NominalAttribute.defaultAttr().withNumValues(40)
    };
    Dataset<Row> described =
        table.withMetadata("features", new AttributeGroup("features", attributes).toMetadata());
    var tree = new DecisionTreeClassifier().setNumWorkers(2);
    assertRefused(
        tree, described, "feature 1 of the column 'features' has 40 categories", "maxBins");
    assertRefused(
        tree.copy(ParamMap.empty()).setMaxBins(40), described, "'features' holds -", "0 to 39");
    assertRefused(tree, waves(200, 2, "y", 2), "the column 'label' holds", "whole numbers");
    assertRefused(tree, waves(200, 2, "100d", 2), "the column 'label' holds 100", "StringIndexer");
    assertRefused(new GBTClassifier(), waves(200, 2, "2d", 2), "'label' holds 2", "two classes");
    assertRefused(new GBTRegressor(), waves(200, 2, "1e200 * y", 2), "too large");
    assertRefused(
        tree,
        table.withColumn(
            "features",
            functions.array_to_vector(org.apache.spark.sql.functions.expr("array(double('NaN'))"))),
        "the column 'features' holds NaN");
    assertRefused(
        new GBTClassifier().setValidationIndicatorCol("aside"),
        table.selectExpr("*", "false AS aside"),
        "no rows to validate on");
    assertRefused(
        tree.copy(ParamMap.empty()).setThresholds(new double[] {1, 1, 1}), table, "2 classes");
  }

  private static void assertRefused(Estimator<?> estimator, Dataset<Row> table, String... words) {
    assertThatThrownBy(() -> estimator.fit(table))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll(words);
  }

  private static void assertTunedAlike(
      Estimator<?> estimator, ParamGridBuilder grid, Evaluator evaluator, Dataset<Row> table) {
    spark.conf().set("spark.gradring.workers", 3);
    CrossValidator tuner =
        new CrossValidator()
            .setEstimator(estimator)
            .setEstimatorParamMaps(grid.build())
            .setEvaluator(evaluator)
            .setNumFolds(2);
    CrossValidatorModel found;
    try (Logs logs = new Logs()) {
      found = tuner.fit(table);
      assertThat(logs.lines()).filteredOn(line -> line.contains("backend with workers")).hasSize(1);
    }
    CrossValidatorModel expected =
        tuner
            .copyValues(
                new org.apache.spark.ml.tuning.CrossValidator(tuner.uid()), ParamMap.empty())
            .setEstimator(mllib(estimator))
            .fit(table);
    assertThat(found.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
    assertSame(found.bestModel(), expected.bestModel(), 1e-9);
  }

  /** Only what is set is copied, so that the default seeds must agree. */

  /** The label is an expression of y, a noisy function of the first two features. */
  private static Dataset<Row> waves(int rows, int features, String label, int partitions) {
    String array =
        IntStream.range(0, features)
            .mapToObj(feature -> "randn(" + 100 * feature + ")")
            .collect(Collectors.joining(", ", "array(", ") AS x"));
    Dataset<Row> drawn =
        spark
            .range(0, rows, 1, partitions)
            .selectExpr(array, "randn(-50) AS noise")
            .selectExpr("x", "sin(2 * x[0]) + x[1] * x[0] + noise / 2 AS y")
            .selectExpr("x", label + " AS label");
    return drawn.withColumn("features", functions.array_to_vector(drawn.col("x"))).drop("x");
  }
}
