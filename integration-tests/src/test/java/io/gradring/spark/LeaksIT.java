package io.gradring.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.testing.Eventually;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** With a local master, this JVM holds all that the driver and the ranks could leave behind. */
@Tag("slow")
class LeaksIT {
  private static final List<Map<String, String>> WAYS =
      List.of(
          Map.of("spark.gradring.backend", "host"),
          Map.of("spark.gradring.backend", "host", "spark.gradring.host.transport", "tcp"),
          Map.of("spark.gradring.backend", "nccl"));

  /** Spark's own pools grow and shrink by themselves, so they are left out of the threads. */
  record Holdings(
      List<String> threads,
      long sharedMappings,
      long gpuResources,
      long gpuBytes,
      int endpoints,
      int activeJobs) {}

  @Test
  void twoHundredRunsOfWhichAQuarterFailLeaveNothing() throws IOException {
    Simulation.need();
    try (SparkSession spark = Sessions.start(Sessions.local(3))) {
      runMany(spark, 12);
      Eventually.holds(
          () ->
              assertThat(holdings(spark))
                  .extracting(
                      Holdings::gpuResources, Holdings::sharedMappings, Holdings::activeJobs)
                  .containsExactly(0L, 0L, 0));
      Eventually.holds(
          () ->
              assertThat(holdings(spark).threads())
                  .doesNotHaveDuplicates()
                  .noneMatch(name -> name.matches("gradring-(async|nccl-handle|gpu|reports).*")));
      Holdings before = holdings(spark);
      int descriptors = descriptors();
      runMany(spark, 200);
      Eventually.holds(() -> assertThat(holdings(spark)).isEqualTo(before));
      Eventually.holds(() -> assertThat(descriptors()).isLessThanOrEqualTo(descriptors));
    }
  }

  private static void runMany(SparkSession spark, int runs) {
    for (int run = 0; run < runs; run++) {
      Ranks ranks = new SparkRanks(spark, WAYS.get(run % WAYS.size()));
      boolean fails = run % 4 == 0;
      boolean byMismatch = run % 8 == 0;
      Ranks.Check job =
          comm -> {
            Tensor left = comm.tensor(DataType.FLOAT32, 100_000);
            comm.split(comm.rank() % 2, 0).allReduceAsync(left, Op.SUM).join();
            if (fails && !byMismatch && comm.rank() == 1) {
              throw new IllegalStateException("on purpose");
            }
            comm.allReduceAsync(left.slice(0, byMismatch ? comm.rank() : 50_000), Op.SUM).join();
          };
      if (fails) {
        assertThatThrownBy(() -> ranks.check(3, job))
            .isInstanceOf(GradringException.class)
            .hasMessageContaining(byMismatch ? "calls differ" : "on purpose");
      } else {
        ranks.check(3, job);
      }
    }
  }

  private static int descriptors() {
    return new File("/proc/self/fd").list().length;
  }

  private static Holdings holdings(SparkSession spark) {
    try {
      Object dispatcher =
          FieldUtils.readField(spark.sparkContext().env().rpcEnv(), "dispatcher", true);
      return new Holdings(
          Thread.getAllStackTraces().keySet().stream()
              .map(Thread::getName)
              .filter(name -> name.matches(".*gradring.*|Thread-.*|pool-.*"))
              .sorted()
              .toList(),
          Files.readAllLines(Path.of("/proc/self/maps")).stream()
              .filter(line -> line.contains("memfd:gradring"))
              .count(),
          Simulation.counter("live_resources"),
          Simulation.counter("live_bytes"),
          ((Map<?, ?>) FieldUtils.readField(dispatcher, "endpoints", true)).size(),
          spark.sparkContext().statusTracker().getActiveJobIds().length);
    } catch (IOException | IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }
}
