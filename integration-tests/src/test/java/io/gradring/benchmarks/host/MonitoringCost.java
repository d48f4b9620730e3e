package io.gradring.benchmarks.host;

import io.gradring.Progress;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.testing.spark.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/**
 * What watching costs the training benchmark. That is less than whole runs differ by, so this
 * counts the CPU time of every thread that takes part in it, on the driver and the executors.
 */
public final class MonitoringCost implements RunListener {
  private static final String WORKERS = "Executor task.*";
  private static final String WATCHERS = "gradring-report.*|rpc-.*|netty-rpc.*|dispatcher-.*|java";

  /** A step makes three collectives, and each reads the clock twice. */
  private static final int CLOCK_READS_IN_EPOCH = 59 * 3 * 2;

  private static final int FIRST_EPOCH = 5;

  private Map<String, Long> before = Map.of();
  private Map<String, Long> after = Map.of();
  private long firstStep;
  private long lastStep;

  private MonitoringCost() {}

  public static void run(Path fashion) throws IOException {
    try (SparkSession spark =
        Sessions.start(MllibComparison.executors().set("spark.ui.enabled", "true"))) {
      var data = Workloads.fashion(spark, fashion, "train");
      var estimator =
          new MultilayerPerceptronClassifier()
              .setLayers(new int[] {784, 128, 10})
              .setSolver("adam")
              .setMaxIter(40);
      for (int round = 0; round < 3; round++) {
        MonitoringCost cost = new MonitoringCost();
        Gradring.addListener(cost);
        estimator.fit(data);
        Gradring.removeListener(cost);
        cost.print();
      }
    }
  }

  /** The threads of a run end with it, so the second count is taken some epochs earlier. */
  @Override
  public void onProgress(RunInfo run, Progress progress) {
    if (before.isEmpty() && progress.step() >= FIRST_EPOCH) {
      before = cpuNanos();
      firstStep = progress.step();
    } else if (after.isEmpty() && progress.step() >= progress.steps() - FIRST_EPOCH) {
      after = cpuNanos();
      lastStep = progress.step();
    }
  }

  private void print() {
    long start = System.nanoTime();
    long end = start;
    for (int read = 0; read < 1_000_000; read++) {
      end = System.nanoTime();
    }
    double clock =
        (double) (end - start) / 1e6 * CLOCK_READS_IN_EPOCH * (double) (lastStep - firstStep) * 2;
    double work = (double) (after.get(WORKERS) - before.get(WORKERS));
    double watching = (double) (after.get(WATCHERS) - before.get(WATCHERS));
    System.out.printf(
        Locale.ROOT,
        "Of the workers' CPU time: reports, RPC and the driver %.2f%%, clock reads %.3f%%%n",
        100 * watching / work,
        100 * clock / work);
  }

  private static Map<String, Long> cpuNanos() {
    Map<String, Long> sums = new HashMap<>();
    Stream.concat(Stream.of(ProcessHandle.current()), ProcessHandle.current().children())
        .flatMap(process -> Stream.of(new File("/proc/" + process.pid() + "/task").listFiles()))
        .forEach(
            thread -> {
              try {
                String name = Files.readString(thread.toPath().resolve("comm")).strip();
                long nanos =
                    Long.parseLong(
                        Files.readString(thread.toPath().resolve("schedstat")).split(" ", -1)[0]);
                Stream.of(WORKERS, WATCHERS)
                    .filter(name::matches)
                    .forEach(kind -> sums.merge(kind, nanos, Long::sum));
              } catch (IOException ended) {
                System.err.println(thread + " ended while it was counted");
              }
            });
    return sums;
  }
}
