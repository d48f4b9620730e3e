package io.gradring.benchmarks.host;

import com.sun.management.ThreadMXBean;
import io.gradring.benchmarks.Table;
import io.gradring.ml.CrossValidator;
import io.gradring.ml.GBTClassifier;
import io.gradring.ml.GeneralizedLinearRegression;
import io.gradring.ml.KMeans;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.PCA;
import io.gradring.ml.RandomForestClassifier;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleSupplier;
import org.apache.spark.ml.Estimator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The time and the memory of a fit, with ten times the rows. */
public final class Growth {
  private Growth() {}

  /**
   * The heap is touched at once and malloc gives back what is freed, so that neither hides a rise.
   */
  public static void run(List<String> works) throws IOException {
    try (SparkSession spark =
        Sessions.start(
            MllibComparison.executors()
                .set("spark.executorEnv.MALLOC_MMAP_THRESHOLD_", "65536")
                .set("spark.executor.extraJavaOptions", "-Xms4g -XX:+AlwaysPreTouch"))) {
      measure(spark, works);
    }
  }

  private static void measure(SparkSession spark, List<String> works) {
    Map<String, Estimator<?>> estimators = new LinkedHashMap<>();
    Map<String, Table> tables = new LinkedHashMap<>();
    works.forEach(work -> estimators.put(work, estimator(work)));
    for (int rows : new int[] {200_000, 2_000_000}) {
      Dataset<Row> data = Workloads.dense(spark, rows);
      estimators.forEach(
          (work, estimator) -> {
            estimator.fit(data);
            tables
                .computeIfAbsent(work, first -> new Table())
                .measure(
                    String.format(Locale.ROOT, "%,d rows", rows),
                    3,
                    measures(() -> estimator.fit(data)));
          });
      data.unpersist(true);
    }
    tables.forEach((work, table) -> table.print(work));
  }

  /** Each takes the same number of passes, whatever the rows. */
  private static Estimator<?> estimator(String work) {
    return switch (work) {
      case "logistic" -> new LogisticRegression().setRegParam(1e-6).setTol(0).setMaxIter(40);
      case "tuning" ->
          ModellingWork.search(
              new CrossValidator(), new LogisticRegression().setTol(0).setMaxIter(10), 4);
      case "kmeans" -> new KMeans().setK(20).setTol(0).setMaxIter(10).setSeed(1);
      case "pca" -> new PCA().setK(10).setInputCol("features").setOutputCol("components");
      case "glm" -> new GeneralizedLinearRegression().setFamily("binomial").setTol(0).setMaxIter(6);
      case "forest" -> new RandomForestClassifier().setNumTrees(20).setMaxDepth(8);
      case "boosting" -> new GBTClassifier().setMaxIter(20);
      default -> throw new IllegalArgumentException("There is no work " + work);
    };
  }

  private static Map<String, DoubleSupplier> measures(Runnable fit) {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Map<String, DoubleSupplier> measures = new LinkedHashMap<>();
    measures.put("Seconds", MllibComparison.timed(fit));
    measures.put("MiB off the executors' heaps", () -> offHeapDuring(fit));
    measures.put(
        "MiB allocated on the driver",
        () -> {
          long before = threads.getTotalThreadAllocatedBytes();
          fit.run();
          return (double) (threads.getTotalThreadAllocatedBytes() - before) / (1 << 20);
        });
    return measures;
  }

  /**
   * How far the executors' resident memory rises above where it ends, once the fit has freed its
   * own.
   */
  private static double offHeapDuring(Runnable fit) {
    CompletableFuture<Void> running =
        CompletableFuture.runAsync(fit, work -> new Thread(work).start());
    long peak = 0;
    while (!running.isDone()) {
      peak = Math.max(peak, executorsResidentPages());
      LockSupport.parkNanos(5_000_000);
    }
    running.join();
    return (double) (peak - executorsResidentPages()) / 256;
  }

  private static long executorsResidentPages() {
    return ProcessHandle.current()
        .children()
        .mapToLong(
            executor -> {
              try {
                return Long.parseLong(
                    Files.readString(Path.of("/proc/" + executor.pid() + "/statm"))
                        .split(" ", -1)[1]);
              } catch (IOException e) {
                throw new UncheckedIOException(e);
              }
            })
        .sum();
  }
}
