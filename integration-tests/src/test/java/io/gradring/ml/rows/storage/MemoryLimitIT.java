package io.gradring.ml.rows.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.sun.management.OperatingSystemMXBean;
import io.gradring.ml.CustomRegression;
import io.gradring.ml.Data;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.Loss;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.spark.Gradring;
import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function0;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Two executors on a host that is all but full: Spark's off-heap and Python pools, which nothing
 * here touches, are set to take the rest of this machine. Each executor is left a heap and the
 * least overhead that YARN or Kubernetes would give it, and its peak must stay below that limit.
 */
@Tag("slow")
class MemoryLimitIT {
  private static final long MIB = 1 << 20;
  private static final long HEAP = 512 * MIB;
  private static final long LIMIT = HEAP + 384 * MIB;
  private static final int EXECUTORS = 2;
  private static final int COLUMNS = 254;
  private static final int DISTINCT_ROWS = 2048;

  /** Of the distinct rows, with their labels and weights. */
  private static final long COPY_BYTES = DISTINCT_ROWS * (COLUMNS + 2L) * Double.BYTES;

  private static SparkSession spark;

  @BeforeAll
  static void start() {
    long machine =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
    long driver = Runtime.getRuntime().maxMemory() + 384 * MIB;
    long pool = Math.max(1, ((machine - driver) / EXECUTORS - LIMIT) / 2 / MIB);
    spark =
        Sessions.start(
            Sessions.executors(EXECUTORS)
                .set("spark.gradring.backend", "host")
                .set("spark.gradring.workers", Integer.toString(EXECUTORS))
                .set("spark.gradring.retries", "0")
                // A user's JVM: the other tests' class archive and huge pages would add to its
                // peak.
                .set("spark.executorEnv.JAVA_TOOL_OPTIONS", "")
                .set("spark.executor.extraJavaOptions", "-XX:+UseG1GC")
                .set("spark.executor.memory", HEAP / MIB + "m")
                .set("spark.memory.offHeap.enabled", "true")
                .set("spark.memory.offHeap.size", pool + "m")
                .set("spark.executor.pyspark.memory", pool + "m"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @AfterEach
  void resetBudget() {
    spark.conf().unset("spark.gradring.dataMemory");
  }

  @Test
  void rowsLargerThanTheExecutorsGiveMllibsModelWithinTheLimit() {
    int copies = (int) (EXECUTORS * (LIMIT + 128 * MIB) / COPY_BYTES);
    // Copies of the rows do not move the optimum.
    double[] expected =
        new org.apache.spark.ml.classification.LogisticRegression()
            .setTol(1e-12)
            .fit(rows(1, 1))
            .coefficients()
            .toArray();
    try (Logs logs = new Logs()) {
      assertThat(
              new LogisticRegression()
                  .setTol(1e-12)
                  .fit(rows(copies, EXECUTORS))
                  .coefficients()
                  .toArray())
          .containsExactly(expected, within(1e-5));
      assertThat(onExecutors(MemoryLimitIT::peakBytes))
          .allSatisfy(peak -> assertThat(peak).isLessThan(LIMIT));
      assertThat(warnings(logs))
          .singleElement()
          .asString()
          .matches(
              ".*spilled: 1[67]\\d\\d\\.\\d MiB of its 2.* on 2 of 2 workers.*Raise"
                  + " spark.executor.memory.*");
    }
    assertReleased();
  }

  @Test
  void miniBatchesAndTheirWindowStayWithinTheLimit() {
    // These rows take half as much, in float32.
    int copies = (int) (EXECUTORS * LIMIT / COPY_BYTES);
    double[] losses =
        new MultilayerPerceptronClassifier()
            .setLayers(new int[] {COLUMNS, 2})
            .setSolver("adam")
            .setMaxIter(1)
            .fit(rows(copies, EXECUTORS))
            .summary()
            .objectiveHistory();
    assertThat(losses[0]).isLessThan(Math.log(2));
    assertThat(onExecutors(MemoryLimitIT::peakBytes))
        .allSatisfy(peak -> assertThat(peak).isLessThan(LIMIT));
  }

  /** With three partitions the rows are shuffled, so part of them waits in the file at first. */
  @ParameterizedTest
  @ValueSource(ints = {EXECUTORS, 3})
  void rowsThatMllibWouldCacheStayInMemoryAndGiveTheSameBitsAnywhere(int partitions) {
    Dataset<Row> data = rows((int) (EXECUTORS * HEAP / 4 / COPY_BYTES), partitions);
    LogisticRegression estimator = new LogisticRegression().setMaxIter(3);
    try (Logs logs = new Logs()) {
      Vector fromHeap = estimator.fit(data).coefficients();
      assertThat(warnings(logs)).isEmpty();
      assertReleased();

      spark.conf().set("spark.gradring.dataMemory", "40m");
      assertThat(estimator.fit(data).coefficients()).isEqualTo(fromHeap);
      assertThat(warnings(logs))
          .singleElement()
          .asString()
          .endsWith("Raise or unset spark.gradring.dataMemory");
    }
  }

  @Test
  void sparkCountsTheRowsAndGetsItsMemoryBackAfterAFailure() {
    CustomRegression estimator = new CustomRegression().setLoss(new FailingLoss());
    assertThatThrownBy(() -> estimator.fit(rows(64, EXECUTORS)))
        .hasMessageContaining("Spark counts more than 32 MiB: true");
    assertReleased();
  }

  private record FailingLoss() implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      throw new IllegalStateException(
          "Spark counts more than 32 MiB: " + (storageBytes() > 32 * MIB));
    }
  }

  private static void assertReleased() {
    // What stays is broadcasts.
    assertThat(onExecutors(MemoryLimitIT::storageBytes))
        .allSatisfy(used -> assertThat(used).isLessThan(4 * MIB));
  }

  private static List<String> warnings(Logs logs) {
    return logs.lines().stream()
        .filter(line -> line.startsWith("WARN") && line.contains("spilled"))
        .toList();
  }

  private static List<Long> onExecutors(Function0<Long> measure) {
    return Gradring.on(spark).run((comm, none) -> measure.call());
  }

  private static long storageBytes() {
    return SparkEnv.get().memoryManager().storageMemoryUsed();
  }

  private static long peakBytes() throws IOException {
    String line =
        Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(each -> each.startsWith("VmHWM"))
            .findFirst()
            .orElseThrow();
    return Long.parseLong(line.replaceAll("\\D", "")) << 10;
  }

  private static Dataset<Row> rows(int copies, int partitions) {
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(
                IntStream.range(0, partitions).mapToObj(i -> (copies + i) / partitions).toList(),
                partitions)
            .flatMap(
                count ->
                    Collections.nCopies(count, distinctRows()).stream()
                        .flatMap(List::stream)
                        .iterator()),
        Data.SCHEMA);
  }

  private static List<Row> distinctRows() {
    Random random = new Random(1);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < DISTINCT_ROWS; row++) {
      double[] x = random.doubles(COLUMNS, -1, 1).toArray();
      rows.add(
          RowFactory.create(
              x[0] - x[1] + random.nextGaussian() > 0 ? 1.0 : 0.0, Vectors.dense(x), 1.0));
    }
    return rows;
  }
}
