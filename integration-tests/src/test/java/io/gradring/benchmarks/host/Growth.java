package io.gradring.benchmarks.host;

import com.sun.management.ThreadMXBean;
import io.gradring.benchmarks.Table;
import io.gradring.ml.LogisticRegression;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleSupplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The time and the memory of a fit, with ten times the rows. */
public final class Growth {
  private Growth() {}

  /**
   * The heap is touched at once and malloc gives back what is freed, so that neither hides a rise.
   */
  public static void run() throws IOException {
    try (SparkSession spark =
        Sessions.start(
            MllibComparison.executors()
                .set("spark.executorEnv.MALLOC_MMAP_THRESHOLD_", "65536")
                .set("spark.executor.extraJavaOptions", "-Xms4g -XX:+AlwaysPreTouch"))) {
      measure(spark);
    }
  }

  private static void measure(SparkSession spark) {
    Table growth = new Table();
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    LogisticRegression estimator =
        new LogisticRegression().setRegParam(1e-6).setTol(0).setMaxIter(40);
    for (int rows : new int[] {200_000, 2_000_000}) {
      Dataset<Row> data = Workloads.dense(spark, rows);
      estimator.fit(data);
      Map<String, DoubleSupplier> measures = new LinkedHashMap<>();
      measures.put("Seconds", MllibComparison.timed(() -> estimator.fit(data)));
      measures.put("MiB off the executors' heaps", () -> offHeapDuring(() -> estimator.fit(data)));
      measures.put(
          "MiB allocated on the driver",
          () -> {
            long before = threads.getTotalThreadAllocatedBytes();
            estimator.fit(data);
            return (double) (threads.getTotalThreadAllocatedBytes() - before) / (1 << 20);
          });
      growth.measure(String.format(Locale.ROOT, "%,d rows", rows), 3, measures);
      data.unpersist(true);
    }
    growth.print("40 iterations");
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
