package io.gradring.benchmarks.host;

import dev.ludovic.netlib.blas.NativeBLAS;
import io.gradring.benchmarks.Table;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.DoubleSupplier;
import java.util.function.IntFunction;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Whole fits on cached data beside MLlib: on two executor JVMs with native BLAS, or in one JVM of
 * many slots.
 */
public final class MllibComparison {
  private static final int[] LAYERS = {784, 128, 10};
  private static final int MANY_SLOTS = 256;

  /** Too few for 85%, so that the search starts below the answer. */
  private static final int MLLIB_FIRST_ITERATIONS = 55;

  private final SparkSession spark;
  private final Table table = new Table();

  private MllibComparison(SparkSession spark) {
    this.spark = spark;
  }

  static SparkConf executors() {
    return Sessions.executors(2)
        .setMaster("local-cluster[2,1,4096]")
        .set("spark.executor.memory", "4g")
        .set("spark.executorEnv.OPENBLAS_NUM_THREADS", "1")
        .set("spark.gradring.backend", "host");
  }

  /** {@code chosen} names the workloads: any of dense, wide, multinomial and perceptron. */
  public static void run(Path fashion, List<String> chosen) throws IOException {
    try (SparkSession spark = Sessions.start(executors())) {
      requireNativeBlas(spark);
      new MllibComparison(spark).measure(fashion, chosen);
    }
  }

  /** This throws where the executors have no native BLAS. */
  static void requireNativeBlas(SparkSession spark) {
    System.err.println(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(new ArrayList<>(List.of(0, 1)), 2)
            .map(any -> NativeBLAS.getInstance().getClass().getName())
            .collect());
  }

  /** A small fit with the default parameters, on far more task slots than it has work for. */
  public static void onManySlots() throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(MANY_SLOTS).set("spark.gradring.backend", "host"))) {
      MllibComparison comparison = new MllibComparison(spark);
      for (int partitions : new int[] {2, MANY_SLOTS}) {
        comparison.logistic(
            partitions + " partitions",
            Workloads.dense(spark, 20_000, partitions),
            new LogisticRegression(),
            partitions == 2 ? 3 : 1);
      }
      comparison.table.ratio("MLlib", "Gradring").print("Seconds");
    }
  }

  private void measure(Path fashion, List<String> chosen) {
    for (String name : chosen) {
      switch (name) {
        case "dense" ->
            logistic(
                "Small dense",
                Workloads.dense(spark, 20_000),
                new LogisticRegression().setRegParam(1e-6).setTol(0),
                5);
        case "wide" ->
            logistic(
                "Wide sparse",
                Workloads.wide(spark),
                new LogisticRegression().setRegParam(1e-3),
                3);
        case "multinomial" ->
            logistic(
                "Multinomial",
                Workloads.fashion(spark, fashion, "train"),
                new LogisticRegression().setRegParam(1e-3).setMaxIter(50),
                1);
        case "perceptron" ->
            perceptron(
                Workloads.fashion(spark, fashion, "train"),
                Workloads.fashion(spark, fashion, "t10k"));

        default -> throw new IllegalArgumentException("There is no workload " + name);
      }
      spark.catalog().clearCache();
    }
    table.ratio("MLlib", "Gradring").print("Seconds");
  }

  private void logistic(String name, Dataset<Row> data, LogisticRegression ours, int rounds) {
    var theirs =
        ours.copyValues(
            new org.apache.spark.ml.classification.LogisticRegression(), ParamMap.empty());
    for (var estimator : List.of(ours, ours, theirs)) {
      double[] history = estimator.fit(data).summary().objectiveHistory();
      System.err.printf(
          Locale.ROOT,
          "%s, %s: %.12f after %d iterations%n",
          name,
          estimator.getClass().getName(),
          history[history.length - 1],
          history.length - 1);
    }
    table.measure(
        name,
        rounds,
        AllReduceComparison.inOrder(
            "Gradring", timed(() -> ours.fit(data)), "MLlib", timed(() -> theirs.fit(data))));
  }

  /** Each side gets the fewest iterations, to a tenth, that reach 85% on the test set. */
  private void perceptron(Dataset<Row> train, Dataset<Row> test) {
    Estimator<?> ours =
        quickest(
            1,
            train,
            test,
            epochs ->
                new MultilayerPerceptronClassifier()
                    .setLayers(LAYERS)
                    .setSolver("adam")
                    .setBatchSize(256)
                    .setMaxIter(epochs));
    Estimator<?> theirs =
        quickest(
            MLLIB_FIRST_ITERATIONS,
            train,
            test,
            steps ->
                new org.apache.spark.ml.classification.MultilayerPerceptronClassifier()
                    .setLayers(LAYERS)
                    .setBlockSize(1024)
                    .setMaxIter(steps));
    table.measure(
        "Perceptron",
        1,
        AllReduceComparison.inOrder(
            "Gradring", timed(() -> ours.fit(train)), "MLlib", timed(() -> theirs.fit(train))));
  }

  private static Estimator<?> quickest(
      int first, Dataset<Row> train, Dataset<Row> test, IntFunction<Estimator<?>> estimator) {
    for (int iterations = first; ; iterations += (iterations + 9) / 10) {
      Transformer model = estimator.apply(iterations).fit(train);
      double accuracy =
          new MulticlassClassificationEvaluator()
              .setMetricName("accuracy")
              .evaluate(model.transform(test));
      System.err.println(iterations + " iterations: " + accuracy);
      if (accuracy >= 0.85) {
        return estimator.apply(iterations);
      }
    }
  }

  static DoubleSupplier timed(Runnable fit) {
    return () -> {
      long start = System.nanoTime();
      fit.run();
      return (double) (System.nanoTime() - start) / 1e9;
    };
  }
}
