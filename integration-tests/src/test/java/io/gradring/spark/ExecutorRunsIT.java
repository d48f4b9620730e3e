package io.gradring.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.GradringException;
import io.gradring.bridge.Posix;
import io.gradring.plugin.GradringPlugin;
import io.gradring.testing.Command;
import io.gradring.testing.Logs;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.spi.ToolProvider;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The packaged jar on executor JVMs, which start together and get their GPUs from Spark. */
@Tag("slow")
class ExecutorRunsIT {
  record Seen(long process, String assigned, int device, long idsMade, int sum, String debug)
      implements Serializable {}

  record Peer(int rank, List<String> words) {}

  @Test
  void eachRankUsesItsAssignedGpuAndTheIdGoesThroughTheDriver() throws IOException {
    Simulation.need();
    assertThat(Project.jar().toString()).endsWith(".jar");
    SparkConf conf =
        Sessions.executorsWithGpus(List.of("3", "1"))
            .set("spark.plugins", GradringPlugin.class.getName())
            .set("spark.gradring.nccl.env.NCCL_DEBUG", "INFO");
    long driverIds = Simulation.counter("unique_ids");
    try (SparkSession spark = Sessions.start(withTestsBesideTheJar(conf));
        Logs logs = new Logs()) {
      List<Seen> ranks = observe(spark);
      assertThat(ranks).extracting(Seen::assigned).containsExactlyInAnyOrder("1", "3");
      assertThat(ranks).allSatisfy(rank -> assertThat(rank.device()).hasToString(rank.assigned()));
      assertThat(ranks)
          .extracting(Seen::process)
          .doesNotHaveDuplicates()
          .doesNotContain(ProcessHandle.current().pid());
      assertThat(ranks).extracting(Seen::sum).containsOnly(1);
      assertThat(ranks).extracting(Seen::debug).containsOnly("INFO");
      assertThat(ranks).extracting(Seen::idsMade).containsExactly(1L, 0L);
      assertThat(Simulation.counter("unique_ids")).isEqualTo(driverIds);
      assertThat(logs.lines())
          .filteredOn(
              line ->
                  line.contains("Relayed a round")
                      && line.endsWith("with [128, 0] bytes from the ranks"))
          .hasSize(1);
    }
  }

  @Test
  void takesAWholeGpuWhereOtherTasksShareThem() throws IOException {
    Simulation.need();
    SparkConf conf =
        Sessions.withGpus(Sessions.executors(1), List.of("2", "0"))
            .setMaster("local-cluster[1,8,1024]")
            .set("spark.executor.cores", "8")
            .set("spark.executor.resource.gpu.amount", "2")
            .set("spark.task.resource.gpu.amount", "0.25");
    try (SparkSession spark = Sessions.start(conf)) {
      List<Seen> ranks = observe(spark);
      assertThat(ranks).extracting(Seen::device).containsExactlyInAnyOrder(0, 2);
      assertThat(ranks.get(0).process()).isEqualTo(ranks.get(1).process());
      assertThatThrownBy(() -> Gradring.on(spark).workers(3).run(LocalRunsIT::sumOfRanks))
          .hasMessageContainingAll("3 workers", "at most 2 task slots with a GPU");
      assertThat(
              Gradring.on(spark)
                  .workers(2)
                  .run(
                      (comm, none) ->
                          comm.broadcastObject(new Peer(comm.rank(), List.of("a")), 1).toString()))
          .containsOnly("Peer[rank=1, words=[a]]");
    }
  }

  @Test
  void refusesTwoRanksOnOneGpu() throws IOException {
    Simulation.need();
    try (SparkSession spark =
        Sessions.start(Sessions.withGpus(Sessions.executors(2), List.of("0")))) {
      assertThatThrownBy(() -> observe(spark))
          .isInstanceOf(GradringException.class)
          .hasMessageContainingAll(
              "ranks 0 and 1 are both on GPU-", "fewer workers", "discovery script");
      assertThat(Gradring.on(spark).workers(1).run(LocalRunsIT::sumOfRanks)).containsExactly(0);
    }
  }

  @Test
  void neverFallsBackWhereGpusWereGivenAndThereIsNoDriver() throws IOException {
    Simulation.need();
    Needs.that(
        !Command.run("sh", "-c", "/sbin/ldconfig -p").out().contains("libcuda.so.1"),
        "a machine with no NVIDIA driver");
    SparkConf conf =
        Sessions.executorsWithGpus(List.of("0"))
            .set("spark.executorEnv.LD_LIBRARY_PATH", "/absent");
    try (SparkSession spark = Sessions.start(conf)) {
      assertThatThrownBy(() -> observe(spark))
          .hasMessageContainingAll(
              "no NVIDIA driver", "libcuda.so.1", "spark.gradring.backend=host");
      assertThat(
              Gradring.on(spark).set("spark.gradring.backend", "host").run(LocalRunsIT::sumOfRanks))
          .containsExactly(0);
    }
  }

  @Test
  void thePluginRefusesAMisspeltKeyAsTheApplicationStarts() {
    SparkConf conf =
        Sessions.local(1)
            .set("spark.plugins", GradringPlugin.class.getName())
            .set("spark.gradring.bakend", "host");
    assertThatThrownBy(() -> Sessions.start(conf))
        .hasMessageContaining("Did you mean spark.gradring.backend?");
  }

  /** As with --jars, both reach the executors through Spark and share a class loader there. */
  private static SparkConf withTestsBesideTheJar(SparkConf conf) {
    String tests = Project.path("integration-tests/target/tests.jar").toString();
    ToolProvider.findFirst("jar")
        .orElseThrow()
        .run(
            System.out,
            System.err,
            "cf",
            tests,
            "-C",
            Project.path("integration-tests/target/test-classes").toString(),
            ".");
    return conf.set("spark.jars", Project.jar() + "," + tests)
        .set(
            "spark.executor.extraClassPath",
            Project.path("integration-tests/target/libraries/*").toString());
  }

  private static List<Seen> observe(SparkSession spark) {
    return Gradring.on(spark)
        .run(
            (comm, none) ->
                new Seen(
                    ProcessHandle.current().pid(),
                    String.join(",", TaskContext.get().resourcesJMap().get("gpu").addresses()),
                    Simulation.currentDevice(),
                    Simulation.counter("unique_ids"),
                    LocalRunsIT.sumOfRanks(comm, none),
                    Posix.environment("NCCL_DEBUG").orElse("")));
  }
}
