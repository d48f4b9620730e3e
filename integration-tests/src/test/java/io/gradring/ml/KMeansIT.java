package io.gradring.ml;

import static org.apache.spark.mllib.linalg.Vectors.fromML;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.ml.Data.Form;
import io.gradring.ml.run.task.FitPace;
import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.evaluation.ClusteringEvaluator;
import org.apache.spark.ml.functions;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.TrainValidationSplit;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;
import scala.Tuple2;

/** MLlib's RDD API takes a start, so it is given Gradring's: the centres after no iteration. */
class KMeansIT {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.local(3)
                .set("spark.gradring.backend", "host")
                .set("spark.sql.shuffle.partitions", "2"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({
    "0, DENSE,  euclidean, random,    7,  0,    0",
    "1, DENSE,  euclidean, k-means||, 5,  1e9,  0",
    "2, SPARSE, euclidean, k-means||, 30, 0,    0.2",
    "3, MIXED,  euclidean, random,    4,  1e7,  0",
    "4, DENSE,  cosine,    random,    6,  1,    1e-3",
    "5, MIXED,  cosine,    k-means||, 9,  0,    0"
  })
  void takesMllibsStepsFromTheSameCentres(
      int turn, Form form, String distance, String initMode, int k, double mean, double tol) {
    compare(
        turn,
        Data.rows(form, 2, mean, turn),
        new KMeans()
            .setK(k)
            .setDistanceMeasure(distance)
            .setInitMode(initMode)
            .setTol(tol)
            .setMaxIter(8)
            .setWeightCol("weight")
            .setMaxBlockSizeInMB(0.004));
  }

  @Test
  void clustersWideSparseRows() {
    Random random = new Random(1);
    int columns = 100_000;
    Stream<Vector> vectors =
        Stream.generate(
            () ->
                Vectors.sparse(
                    columns,
                    IntStream.range(0, 8)
                        .map(i -> i * 12_000 + random.nextInt(1 + i * i))
                        .toArray(),
                    random.doubles(8).toArray()));
    compare(0, Grid.rows(vectors.limit(200)), new KMeans().setK(3).setMaxIter(3));
  }

  /** Late iterations, in which the bounds rule out nearly all centres. */
  @Test
  void convergesWhereMllibDoes() {
    Random random = new Random(2);
    Stream<Vector> vectors =
        Stream.generate(
            () ->
                Vectors.dense(
                    IntStream.range(0, 40)
                        .mapToDouble(j -> random.nextGaussian() / (1 + j * j))
                        .toArray()));
    int iterations =
        compare(
            1,
            Grid.rows(vectors.limit(700)),
            new KMeans().setK(12).setInitMode("random").setTol(0).setMaxIter(100));
    assertThat(iterations).isBetween(10, 99);
  }

  @ParameterizedTest
  @ValueSource(strings = {"random", "k-means||"})
  void theStartDependsOnTheSeedAndNotOnTheRowsOrderOrForm(String initMode) {
    List<Row> rows = Data.rows(Form.MIXED, 2, 0, 1);
    KMeans estimator = new KMeans().setK(5).setInitMode(initMode).setMaxIter(0);
    double[] first = centers(estimator.setNumWorkers(1).fit(Data.frame(spark, rows, 1)));
    Collections.reverse(rows);
    rows.replaceAll(row -> RowFactory.create(0.0, row.<Vector>getAs(1).toDense(), 1.0));
    Dataset<Row> other = Data.frame(spark, rows, 3);
    assertThat(centers(estimator.setNumWorkers(3).fit(other)))
        .containsExactly(first, within(1e-12));
    assertThat(
            Vectors.sqdist(
                Vectors.dense(centers(estimator.setSeed(1).fit(other))), Vectors.dense(first)))
        .isGreaterThan(1);
  }

  /** A random start would almost never find the small ones. */
  @Test
  void theParallelStartFindsSmallFarClusters() {
    Random random = new Random(1);
    Dataset<Row> data =
        frame(
            IntStream.range(0, 1000)
                .mapToObj(
                    row ->
                        Vectors.dense(row < 14 ? 1000 * (1 + row / 2) : 0, random.nextGaussian())));
    for (int seed = 0; seed < 3; seed++) {
      assertThat(
              new KMeans().setK(8).setMaxIter(0).setSeed(seed).fit(data).summary().clusterSizes())
          .containsExactlyInAnyOrder(986, 2, 2, 2, 2, 2, 2, 2);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"random", "k-means||"})
  void hasOneClusterForEachDistinctRowIfTheyAreFewerThanK(String initMode) {
    Dataset<Row> data = frame(IntStream.range(0, 30).mapToObj(row -> Vectors.dense(row % 3, 0)));
    try (Logs logs = new Logs()) {
      KMeansModel model = new KMeans().setK(50).setInitMode(initMode).setNumWorkers(3).fit(data);
      assertThat(model.clusterCenters())
          .containsExactlyInAnyOrder(Vectors.dense(0, 0), Vectors.dense(1, 0), Vectors.dense(2, 0));
      assertThat(logs.lines()).anyMatch(line -> line.matches("WARN.*only 3 distinct rows.*"));
    }
  }

  @Test
  void takesArraysAndFloat32() {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.DENSE, 2, 0, 1), 2);
    Dataset<Row> floats =
        data.withColumn("features", functions.vector_to_array(data.col("features"), "float32"));
    KMeans estimator = new KMeans().setK(3).setNumWorkers(2);
    KMeansModel ofArrays = estimator.fit(floats);
    assertThat(centers(ofArrays))
        .containsExactly(centers(estimator.setPrecision("float32").fit(data)), within(1e-12));
    assertThat(Arrays.stream(ofArrays.summary().clusterSizes()).sum()).isEqualTo(600);
  }

  @Test
  void resumesFromACheckpointOnOtherWorkers(@TempDir Path folder) {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.MIXED, 2, 0, 1), 2);
    KMeans estimator =
        new KMeans()
            .setK(6)
            .setMaxIter(5)
            .setCheckpointInterval(3)
            .setCheckpointDir(folder.toString());
    KMeansModel whole = estimator.setNumWorkers(2).fit(data);
    KMeansModel resumed = estimator.setNumWorkers(3).fit(data);
    assertThat(centers(resumed)).containsExactly(centers(whole), within(1e-12));
    assertThat(resumed.summary().numIter()).isEqualTo(5);
    assertThat(resumed.summary().trainingCost())
        .isCloseTo(whole.summary().trainingCost(), withinPercentage(1e-10));
    assertThat(FitPace.of(resumed).resumedAtStep()).isEqualTo(3);
    assertThat(FitPace.of(estimator.setSeed(1).fit(data)).resumedAtStep()).isZero();
  }

  @Test
  void savesLoadsAndBecomesMllibs(@TempDir Path folder) throws IOException {
    Dataset<Row> data = Data.frame(spark, Data.rows(Form.DENSE, 2, 0, 1), 2);
    new KMeans().setK(3).setNumWorkers(2).save(folder + "/estimator");
    KMeans estimator = KMeans.load(folder + "/estimator");
    assertThat(estimator.getNumWorkers()).isEqualTo(2);
    assertThat(estimator.getSeed())
        .isEqualTo(new org.apache.spark.ml.clustering.KMeans().getSeed());
    KMeansModel model = estimator.fit(data);
    model.save(folder + "/model");
    assertThat(KMeansModel.load(folder + "/model").clusterCenters())
        .isEqualTo(model.clusterCenters());

    PCA pca = new PCA().setInputCol("features").setOutputCol("few").setK(2);
    var tuned =
        new TrainValidationSplit()
            .setEstimator(
                new Pipeline()
                    .setStages(new PipelineStage[] {pca, estimator.setFeaturesCol("few")}))
            .setEstimatorParamMaps(new ParamMap[] {new ParamMap().put(estimator.numWorkers(), 1)})
            .setEvaluator(new ClusteringEvaluator())
            .fit(data);
    assertThat(((Pipeline) Portable.of(tuned).getEstimator()).getStages())
        .extracting(stage -> stage.getClass().getName())
        .containsExactly(
            "org.apache.spark.ml.feature.PCA", "org.apache.spark.ml.clustering.KMeans");
  }

  @Test
  void refusesWhatHasNoDistanceOrNoRoom() {
    assertRefused(
        new KMeans().setDistanceMeasure("cosine"),
        frame(Stream.of(Vectors.dense(1, 1), Vectors.dense(0, 0))),
        "length 0");
    assertRefused(
        new KMeans(), frame(Stream.of(Vectors.dense(1, 1), Vectors.dense(1e200, 0))), "too long");
    assertRefused(
        new KMeans(),
        spark.sql("SELECT IF(id = 0, NULL, ARRAY(1D)) AS features FROM range(2)"),
        "holds null");
    assertRefused(
        new KMeans().setK(300),
        frame(
            IntStream.range(0, 300)
                .mapToObj(row -> Vectors.sparse(1_000_000, new int[] {row}, new double[] {1}))),
        "1000000 features and 300 clusters");
  }

  private static void assertRefused(KMeans estimator, Dataset<Row> data, String reason) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> estimator.setNumWorkers(2).fit(data))
        .withMessageContainingAll("Cannot fit KMeans", reason);
  }

  /** Returns the iterations. */
  private static int compare(int turn, List<Row> rows, KMeans estimator) {
    Dataset<Row> data = Data.frame(spark, rows, 2 + turn % 3);
    KMeansModel start = estimator.copy(new ParamMap().put(estimator.maxIter(), 0)).fit(data);
    assertThat(start.clusterCenters()).hasSize(estimator.getK());
    var trained = inMllib(rows, estimator, start);
    KMeansModel expected = new KMeansModel("mllib", trained);
    long[] sizes = new long[estimator.getK()];
    rows.forEach(row -> sizes[expected.predict(row.getAs(1))]++);
    Grid.each(
        spark,
        turn,
        workers -> {
          KMeansModel model = estimator.setNumWorkers(workers).fit(data);
          assertThat(model.summary().numIter()).isEqualTo(trained.numIter());
          assertThat(model.summary().trainingCost())
              .isCloseTo(trained.trainingCost(), withinPercentage(1e-5));
          double[] ours = centers(model);
          double[] theirs = centers(expected);
          assertThat(
                  IntStream.range(0, ours.length)
                      .mapToDouble(i -> Math.abs(ours[i] - theirs[i]) / (100 + Math.abs(theirs[i])))
                      .max()
                      .orElseThrow())
              .isLessThan(1e-13);
          if (workers == 2) {
            assertThat(model.summary().clusterSizes()).isEqualTo(sizes);
          }
        });
    return trained.numIter();
  }

  private static org.apache.spark.mllib.clustering.KMeansModel inMllib(
      List<Row> rows, KMeans estimator, KMeansModel start) {
    boolean weighted = estimator.isSet(estimator.weightCol());
    List<Tuple2<org.apache.spark.mllib.linalg.Vector, Object>> instances =
        rows.stream()
            .map(row -> new Tuple2<>(fromML(row.getAs(1)), weighted ? row.get(2) : 1.0))
            .toList();
    return new org.apache.spark.mllib.clustering.KMeans()
        .setK(estimator.getK())
        .setDistanceMeasure(estimator.getDistanceMeasure())
        .setMaxIterations(estimator.getMaxIter())
        .setEpsilon(estimator.getTol())
        .setInitialModel(start.parentModel())
        .runWithWeight(
            JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(instances, 1).rdd(),
            true,
            Option.empty());
  }

  private static Dataset<Row> frame(Stream<Vector> vectors) {
    return Data.frame(spark, Grid.rows(vectors), 2);
  }

  private static double[] centers(KMeansModel model) {
    return Arrays.stream(model.clusterCenters())
        .flatMapToDouble(center -> Arrays.stream(center.toArray()))
        .toArray();
  }
}
