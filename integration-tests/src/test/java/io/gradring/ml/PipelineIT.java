package io.gradring.ml;

import static io.gradring.ml.Outcomes.scores;
import static io.gradring.ml.Outcomes.stages;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.feature.FusedScan;
import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.memory.MemoryMode;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.ImputerModel;
import org.apache.spark.ml.feature.OneHotEncoder;
import org.apache.spark.ml.feature.SQLTransformer;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.TestBlockId;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Pipelines and their evaluation, beside MLlib's. */
class PipelineIT {
  private static final AtomicLong ROWS_MADE = new AtomicLong();
  private static final int ROWS = 400;
  private static SparkSession spark;

  private final List<RunInfo> runs = new CopyOnWriteArrayList<>();
  private final RunListener listener =
      new RunListener() {
        @Override
        public void onStart(RunInfo started) {
          runs.add(started);
        }
      };

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.local(3)
                .set("spark.sql.shuffle.partitions", "1")
                .set("spark.sql.adaptive.enabled", "false"));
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
    spark.conf().unset("spark.sql.codegen.factoryMode");
    spark.conf().unset("spark.sql.codegen.wholeStage");
    ROWS_MADE.set(0);
    Gradring.addListener(listener);
  }

  @AfterEach
  void stopListening() {
    Gradring.removeListener(listener);
  }

  static LongStream seeds() {
    return LongStream.range(0, Long.getLong("gradring.pipelines", 12));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void everyModelOutputAndErrorIsMllibs(long seed, @TempDir Path folder) {
    RandomPipeline drawn = new RandomPipeline(seed);
    spark.conf().set("spark.gradring.workers", drawn.workers());
    spark.conf().set("spark.sql.codegen.wholeStage", seed % 3 > 0);
    spark
        .conf()
        .set("spark.sql.codegen.factoryMode", seed % 6 == 0 ? "NO_CODEGEN" : "CODEGEN_ONLY");
    Dataset<Row> table =
        seed % 2 == 0
            ? drawn.table(spark, false)
            : stored(drawn.table(spark, false), folder.resolve("first"));
    Dataset<Row> later = stored(drawn.table(spark, true), folder.resolve("later"));
    Pipeline pipeline = new Pipeline().setStages(drawn.stages());

    Object expected = Outcomes.of(() -> pipeline.asMllib().fit(table));
    if (!(expected instanceof org.apache.spark.ml.PipelineModel mllib)) {
      // Of several partitions with errors, any may fail first.
      assertThat(Outcomes.of(() -> pipeline.fit(table.coalesce(1))))
          .isEqualTo(Outcomes.of(() -> pipeline.asMllib().fit(table.coalesce(1))));
      return;
    }
    try (Logs logs = new Logs()) {
      PipelineModel found = pipeline.fit(table);
      assertThat(logs.lines()).noneMatch(line -> line.contains("MLlib fits"));
      Outcomes.assertAlike(stages(found), stages(mllib), 1e-9);
      for (Dataset<Row> rows : List.of(table, later)) {
        Object wanted = scores(mllib, rows);
        Outcomes.assertAlike(scores(found, rows), wanted, 1e-9);
        assertThat(scores(PipelineModel.of(mllib), rows)).hasToString(wanted.toString());
      }
      assertThat(Outcomes.of(() -> asARunReads(PipelineModel.of(mllib).transform(later))))
          .isEqualTo(Outcomes.of(() -> asARunReads(mllib.transform(later))));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "nccl"})
  void theStagesAndTheEstimatorAreOneRunThatComputesEachRowOnce(String backend) {
    if (backend.equals("nccl")) {
      Simulation.need();
    }
    spark.conf().set("spark.gradring.backend", backend);
    PipelineStage[] features = features();
    PipelineModel found = pipeline(features, logistic().setNumWorkers(2)).fit(table());
    assertThat(runs).singleElement().extracting(RunInfo::workers).isEqualTo(2);
    assertThat(ROWS_MADE).hasValue(ROWS);

    var expected = pipeline(features, mllibLogistic()).asMllib().fit(table());
    Outcomes.assertAlike(List.of(found.stages()), List.of(expected.stages()), 1e-6);
    Outcomes.assertAlike(scores(found, table()), scores(expected, table()), 1e-6);
    assertThat(found.transform(table()).queryExecution().analyzed().toString())
        .doesNotContain("UDF(struct");
    assertThat(((LogisticRegressionModel) found.stages()[features.length]).summary().accuracy())
        .isGreaterThan(0.6);
  }

  @Test
  void rawAndEncodedRowsSpillWhenNoMemoryIsLeft() {
    spark.conf().set("spark.gradring.dataMemory", "4k");
    PipelineStage[] features = features();
    List<Transformer> expected = stages(pipeline(features, mllibLogistic()).asMllib().fit(table()));

    // Raw rows are in Spark's storage, whatever dataMemory is.
    MemoryManager memory = SparkEnv.get().memoryManager();
    long all = memory.maxOnHeapStorageMemory();
    Eventually.holds(
        () ->
            assertThat(memory.acquireStorageMemory(new TestBlockId("all"), all, MemoryMode.ON_HEAP))
                .isTrue());
    try (Logs logs = new Logs()) {
      PipelineModel found = pipeline(features, logistic().setNumWorkers(2)).fit(table());
      assertThat(runs).hasSize(1);
      assertThat(logs.lines()).anyMatch(line -> line.contains("spilled"));
      Outcomes.assertAlike(stages(found), expected, 1e-6);
    } finally {
      memory.releaseStorageMemory(all, MemoryMode.ON_HEAP);
    }
  }

  @Test
  void aLabelThatKeepsUnseenValuesHasMllibsClasses() {
    PipelineStage[] features = features();
    ((StringIndexer) features[0]).setHandleInvalid("keep");
    Pipeline pipeline = pipeline(features, logistic());
    PipelineModel found = pipeline.fit(table());
    assertThat(runs).hasSize(1);
    assertThat(((LogisticRegressionModel) found.stages()[features.length]).numClasses())
        .isEqualTo(3);
    Outcomes.assertAlike(stages(found), stages(pipeline.asMllib().fit(table())), 1e-6);
    assertThatThrownBy(() -> pipeline(features, logistic().setFamily("binomial")).fit(table()))
        .hasMessageContaining("has 3 classes");
  }

  @Test
  void everyEstimatorGetsTheRowsThatItWouldGetAlone() {
    PipelineStage[] features = features();
    Dataset<Row> table = table().withColumn("held", expr("id % 5 = 0")).coalesce(1);
    Dataset<Row> encoded = new Pipeline().setStages(features).fit(table).transform(table).cache();
    int[] layers = {encoded.first().<Vector>getAs("features").size(), 3, 2};
    for (Estimator<?> estimator :
        List.<Estimator<?>>of(
            new LinearSVC().setMaxIter(3).setWeightCol("id"),
            new GeneralizedLinearRegression().setOffsetCol("x").setRegParam(0.1),
            new KMeans().setK(3),
            new PCA().setK(2).setInputCol("features").setOutputCol("components"),
            new MultilayerPerceptronClassifier().setLayers(layers).setMaxIter(3),
            new MultilayerPerceptronClassifier()
                .setLayers(layers)
                .setSolver("adam")
                .setMaxIter(2)
                .setValidationIndicatorCol("held"))) {
      runs.clear();
      Transformer found = pipeline(features, estimator).fit(table).stages()[features.length];
      assertThat(runs).as(estimator.uid()).hasSize(1);
      Outcomes.assertAlike(scores(found, encoded), scores(estimator.fit(encoded), encoded), 1e-6);
    }
  }

  @Test
  void anotherStageSplitsThePipelineAndOddNamesAreMllibsToFit() {
    PipelineStage[] stages =
        ArrayUtils.insert(
            2,
            features(),
            new SQLTransformer().setStatement("SELECT * FROM __THIS__ WHERE id > 40"),
            new Imputer().setInputCol("x").setOutputCol("a.b"));
    Pipeline pipeline = new Pipeline().setStages(stages);
    Outcomes.assertAlike(
        List.of(pipeline.fit(table()).stages()),
        List.of(pipeline.asMllib().fit(table()).stages()),
        1e-9);
    assertThat(runs).hasSize(2);
  }

  @Test
  void theMedianIsExactAndPastALimitMllibFits() {
    Dataset<Row> many = spark.range(0, 20_001, 1, 3).selectExpr("randn(1) AS x");
    var imputer = new Imputer().setStrategy("median").setInputCol("x").setOutputCol("y");
    assertThat(
            ((ImputerModel) pipeline(new PipelineStage[0], imputer).fit(many).stages()[0])
                .surrogateDF()
                .first())
        .isEqualTo(many.orderBy("x").offset(10_000).first());

    Dataset<Row> longTexts = spark.range(20).selectExpr("concat(id, repeat('x', 1000000)) AS text");
    var indexer = new StringIndexer().setInputCol("text").setOutputCol("index");
    try (Logs logs = new Logs()) {
      var model = pipeline(new PipelineStage[0], indexer).fit(longTexts).stages()[0];
      assertThat(((StringIndexerModel) model).labelsArray()[0].length).isEqualTo(20);
      assertThat(logs.lines()).anyMatch(line -> line.contains("too many distinct values"));
    }
  }

  @Test
  void aTunerReadsTheRowsOnceForAllFoldsAndSettings() {
    PipelineStage[] features = features();
    LogisticRegression last = logistic();
    ParamMap[] grid =
        new ParamGridBuilder()
            .addGrid(last.regParam(), new double[] {1, 0.01})
            .addGrid(((StandardScaler) features[features.length - 1]).withMean())
            .build();
    var evaluator = new BinaryClassificationEvaluator();
    CrossValidator tuner =
        new CrossValidator()
            .setEstimator(pipeline(features, last))
            .setEstimatorParamMaps(grid)
            .setEvaluator(evaluator)
            .setNumFolds(2)
            .setCollectSubModels(true);
    CrossValidatorModel found = tuner.fit(table());
    assertThat(runs).hasSize(1);
    assertThat(ROWS_MADE).hasValue(ROWS);
    assertThat(found.bestModel()).isInstanceOf(PipelineModel.class);
    assertThat(found.getEstimator()).isExactlyInstanceOf(org.apache.spark.ml.Pipeline.class);

    CrossValidatorModel expected =
        tuner
            .copyValues(
                new org.apache.spark.ml.tuning.CrossValidator(tuner.uid()), ParamMap.empty())
            .setEstimator(pipeline(features, last).asMllib())
            .setEvaluator(evaluator.asMllib())
            .fit(table());
    assertThat(found.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
    // Centring changes no score, so rounding chooses between the two best settings.
    ParamMap best = grid[Vectors.dense(found.avgMetrics()).argmax()];
    Outcomes.assertAlike(
        stages(found.bestModel()), stages(expected.getEstimator().fit(table(), best)), 1e-6);
    Outcomes.assertAlike(stages(found.subModels()[1][2]), stages(expected.subModels()[1][2]), 1e-6);

    ROWS_MADE.set(0);
    new TrainValidationSplit()
        .setEstimator(tuner.getEstimator())
        .setEstimatorParamMaps(grid)
        .setEvaluator(evaluator)
        .fit(table());
    assertThat(ROWS_MADE).hasValue(ROWS);
  }

  @Test
  void itScoresAStreamAndIsSavedAsMllibs(@TempDir Path folder) throws Exception {
    Pipeline pipeline = pipeline(features(), logistic());
    String files = folder.resolve("table").toString();
    table().repartition(6).write().parquet(files);
    spark.conf().set("spark.gradring.workers", 3);
    spark.conf().set("spark.sql.files.minPartitionNum", 6);
    PipelineModel model = pipeline.fit(spark.read().parquet(files));
    spark.conf().unset("spark.sql.files.minPartitionNum");
    Outcomes.assertAlike(stages(model), stages(pipeline.fit(table())), 1e-6);

    model.save(folder.resolve("model").toString());
    pipeline.save(folder.resolve("pipeline").toString());
    assertThat(Pipeline.load(folder.resolve("pipeline").toString()).getStages()).hasSize(7);
    var plain = org.apache.spark.ml.PipelineModel.load(folder.resolve("model").toString());
    StreamingQuery query =
        PipelineModel.load(folder.resolve("model").toString())
            .transform(spark.readStream().schema(table().schema()).parquet(files))
            .writeStream()
            .format("memory")
            .queryName("scored")
            .trigger(Trigger.AvailableNow())
            .start();
    assertThat(query.awaitTermination(120_000)).isTrue();
    assertThat(spark.table("scored").orderBy("id").collectAsList())
        .isEqualTo(plain.transform(table()).collectAsList());
  }

  @Test
  void theEvaluatorHasMllibsAreasAndErrors(@TempDir Path folder) throws IOException {
    Dataset<Row> scored =
        spark
            .range(0, 900, 1, 4)
            .selectExpr(
                "round(randn(1), 1) + int(id % 7 = 0) * 1e-15 AS rawPrediction", "id % 3 AS weight")
            .withColumn("label", expr("int(rawPrediction + randn(2) > 0)"));
    spark.conf().set("spark.gradring.workers", 3);
    var evaluator = new BinaryClassificationEvaluator();
    assertThat(evaluator.evaluate(scored))
        .isCloseTo(evaluator.asMllib().evaluate(scored), within(1e-12));
    evaluator.setMetricName("areaUnderPR").setWeightCol("weight").save(folder + "/saved");
    evaluator = BinaryClassificationEvaluator.load(folder + "/saved");
    assertThat(evaluator.evaluate(scored))
        .isCloseTo(evaluator.asMllib().evaluate(scored), within(1e-12));
    assertThat(runs).hasSize(2);

    Dataset<Row> bad = scored.withColumn("weight", col("weight").minus(1));
    var weighted = evaluator;
    assertThat(Outcomes.of(() -> weighted.evaluate(bad)))
        .isEqualTo(Outcomes.of(() -> weighted.asMllib().evaluate(bad)))
        .asString()
        .contains("Weights MUST NOT be Negative");
  }

  private static Dataset<Row> stored(Dataset<Row> table, Path folder) {
    table.write().parquet(folder.toString());
    return spark.read().parquet(folder.toString());
  }

  /** The stages' numbers and vectors. */
  private static List<String> asARunReads(Dataset<Row> scored) {
    List<org.apache.spark.sql.types.DataType> types =
        List.of(DataTypes.DoubleType, SQLDataTypes.VectorType());
    Dataset<Row> outputs =
        scored.select(
            Stream.of(scored.schema().fields())
                .filter(
                    field ->
                        types.contains(field.dataType()) && field.name().matches("out.*|größe"))
                .map(field -> col(field.name()))
                .toArray(Column[]::new));
    StructType schema = outputs.schema();
    return FusedScan.rows(outputs, schema.size())
        .map(row -> CatalystTypeConverters.convertToScala(row, schema).toString())
        .coalesce(1)
        .collect();
  }

  private static Pipeline pipeline(PipelineStage[] features, PipelineStage last) {
    return new Pipeline().setStages(ArrayUtils.add(features, last));
  }

  private static LogisticRegression logistic() {
    return new LogisticRegression("logistic").setRegParam(0.1).setMaxIter(8);
  }

  private static org.apache.spark.ml.classification.LogisticRegression mllibLogistic() {
    return (org.apache.spark.ml.classification.LogisticRegression)
        logistic().copyValues(logistic().mllibTwin().orElseThrow(), ParamMap.empty());
  }

  private static PipelineStage[] features() {
    return new PipelineStage[] {
      new StringIndexer().setInputCol("answer").setOutputCol("label"),
      new StringIndexer().setInputCol("city").setOutputCol("index").setHandleInvalid("keep"),
      new OneHotEncoder().setInputCol("index").setOutputCol("hot"),
      new Imputer().setInputCol("gaps").setOutputCol("filled"),
      new VectorAssembler().setInputCols(new String[] {"x", "hot", "filled"}).setOutputCol("all"),
      new StandardScaler().setInputCol("all").setOutputCol("features")
    };
  }

  private static Dataset<Row> table() {
    UDF1<Long, Long> counted =
        id -> {
          ROWS_MADE.incrementAndGet();
          return id;
        };
    return spark
        .range(0, ROWS, 1, 3)
        .select(
            functions
                .udf(counted, DataTypes.LongType)
                .asNondeterministic()
                .apply(col("id"))
                .as("id"))
        .selectExpr(
            "id",
            "sin(id) AS x",
            "if(id % 9 = 0, null, cos(7 * id)) AS gaps",
            "concat('c', id * id % 23) AS city",
            "if(sin(id) + sin(id * id) > 0.2, 'yes', 'no') AS answer");
  }
}
