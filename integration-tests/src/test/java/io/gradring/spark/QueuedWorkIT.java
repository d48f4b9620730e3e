package io.gradring.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.backend.vendor.HostGpus;
import io.gradring.testing.Eventually;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Rank 0 has queued a collective that rank 1 never joins, and waits in a CUDA call of its own,
 * which no interrupt ends. The next run needs its task slot.
 */
@Tag("slow")
class QueuedWorkIT {
  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void startExecutors() {
    Simulation.need();
    spark = Sessions.start(Sessions.executors(2).set("spark.gradring.backend", "nccl"));
  }

  @AfterAll
  static void stopExecutors() {
    if (spark != null) {
      spark.stop();
    }
  }

  @Test
  void aTimeoutFreesItAndNamesWhoIsMissing() {
    assertThatThrownBy(() -> run(Gradring.on(spark).set("spark.gradring.timeout", "2s"), false))
        .hasMessageContainingAll(
            "allReduceOnStream(1 x INT32, SUM)", "timed out", "Missing: rank 1");
    assertThat(run(Gradring.on(spark), false)).containsExactly(2, 2);
  }

  @Test
  void aCancelFreesIt() {
    CompletableFuture<List<Integer>> stuck =
        CompletableFuture.supplyAsync(() -> run(Gradring.on(spark), false));
    Eventually.holds(() -> assertThat(folder.resolve("queued")).exists());
    spark.sparkContext().cancelAllJobs();
    assertThatThrownBy(stuck::join).hasMessageContaining("cancel");
    assertThat(run(Gradring.on(spark), false)).containsExactly(2, 2);
  }

  @Test
  void aKillFreesItForTheRetry() {
    assertThat(run(Gradring.on(spark), true)).containsExactly(2, 2);
  }

  private List<Integer> run(Gradring<?> run, boolean kill) {
    String marker = folder.resolve("queued").toString();
    return run.workers(2).run((comm, none) -> work(comm, Path.of(marker), kill));
  }

  /** It gets stuck only until the marker exists. */
  private static int work(Communicator comm, Path marker, boolean kill)
      throws IOException, InterruptedException {
    boolean first = !Files.exists(marker);
    Tensor values = comm.tensor(DataType.INT32, 1);
    int[] sum = {1};
    values.copyFrom(sum);
    comm.barrier();
    if (first && comm.rank() == 1) {
      Eventually.holds(() -> assertThat(marker).exists());
      if (kill) {
        Runtime.getRuntime().halt(137);
      }
      Thread.sleep(600_000);
    }
    comm.allReduceOnStream(values, Op.SUM);
    if (first) {
      Files.createFile(marker);
    }
    HostGpus.synchronize();
    values.copyTo(sum);
    return sum[0];
  }
}
