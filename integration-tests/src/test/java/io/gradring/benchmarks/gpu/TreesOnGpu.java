package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;

import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.TreeTable;
import io.gradring.ml.GBTClassifier;
import io.gradring.ml.RandomForestClassifier;
import io.gradring.ml.SameTrees;
import io.gradring.ml.run.task.FitPace;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.DoubleSupplier;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A forest and boosting on one GPU, beside one core of the host backend, whose trees they are. */
final class TreesOnGpu {
  private static final String HOST = "One core";

  private TreesOnGpu() {}

  static void run() throws IOException {
    int rows = SIMULATED ? 300 : 500_000;
    int trees = SIMULATED ? 2 : 20;
    Table table = new Table();
    try (SparkSession spark = Sessions.start(Sessions.local(1))) {
      Dataset<Row> data = TreeTable.DENSE.cached(spark, rows, 1);
      measure(
          table, "Forest", new RandomForestClassifier().setNumTrees(trees).setMaxDepth(10), data);
      measure(table, "Boosting", new GBTClassifier().setMaxIter(trees).setMaxDepth(6), data);
    }
    GpuBenchmark.show(
        table.ratio(HOST, GRADRING),
        "Seconds",
        "%,d rows of 28 columns: %d trees of depth 10, and of depth 6. The rows are loaded, and not yet binned."
            .formatted(rows, trees));
  }

  private static void measure(Table table, String name, Estimator<?> trees, Dataset<Row> data) {
    data.sparkSession().conf().set("spark.gradring.backend", "host");
    Model<?> expected = trees.fit(data);
    double onHost = FitPace.of(expected).seconds();
    GpuBenchmark.ON_NCCL.forEach(data.sparkSession().conf()::set);
    Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
    contenders.put(
        GRADRING,
        () -> {
          Model<?> model = trees.fit(data);
          SameTrees.assertSame(model, expected, 0);
          return FitPace.of(model).seconds();
        });
    contenders.put(HOST, () -> onHost);
    GpuBenchmark.measure(table, name, contenders);
  }
}
