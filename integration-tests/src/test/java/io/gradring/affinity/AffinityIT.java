package io.gradring.affinity;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.bridge.Posix;
import io.gradring.spark.Gradring;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.Settings;
import io.gradring.spi.BackendProvider;
import io.gradring.testing.Needs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real binding, with two of this machine's CPUs posed as two nodes. The kernel is the witness. */
class AffinityIT {
  @TempDir Path folder;
  private String all;
  private String first;
  private String second;

  @BeforeEach
  void poseTwoCpusAsTwoNodes() throws IOException {
    Needs.bridge();
    all = cpus();
    int[] allowed = CpuList.parse(all).stream().toArray();
    Needs.that(allowed.length > 1, "two CPUs");
    first = Integer.toString(allowed[0]);
    second = Integer.toString(allowed[1]);
    // The simulated GPUs lie crosswise to the nodes.
    new FakeSysfs(folder)
        .node(0, first)
        .node(4, second)
        .device("0000:a0:00.0", 4)
        .device("0000:a1:00.0", 0);
    System.setProperty(NumaTopology.ROOT_PROPERTY, folder.toString());
  }

  @AfterEach
  void restoreSysfs() {
    System.clearProperty(NumaTopology.ROOT_PROPERTY);
  }

  @Test
  void bindsRanksAndTheirThreadsAndReleasesAllHoweverTheRunEnds() throws Exception {
    try (SparkSession spark = Sessions.start(Sessions.local(4))) {
      List<String> ranks =
          on(spark, "host")
              .workers(4)
              .run(
                  (comm, none) -> {
                    Tensor values = comm.tensor(DataType.FLOAT32, 4);
                    comm.allReduceAsync(values, Op.SUM).join();
                    comm.barrier();
                    long bound = cpusOfThreads().stream().filter(cpus()::equals).count();
                    comm.barrier();
                    // Two ranks share the node, and each has a communication thread.
                    assertThat(bound).isGreaterThanOrEqualTo(4);
                    return cpus();
                  });
      assertThat(ranks).containsExactlyInAnyOrder(first, first, second, second);
      assertThat(cpusOfThreads()).containsOnly(all);

      assertThatThrownBy(
              () ->
                  on(spark, "host")
                      .workers(2)
                      .run(
                          (comm, none) -> {
                            if (comm.rank() == 1) {
                              throw new IllegalStateException("fails on " + cpus() + ".");
                            }
                            Thread.sleep(60_000);
                            return 0;
                          }))
          .hasMessageFindingMatch("fails on (" + first + "|" + second + ")\\.");
      // It needs every slot, so the killed task has ended by then.
      assertThat(cpusOfRanks(on(spark, "host").set("spark.gradring.affinity", "off").workers(4)))
          .containsOnly(all);
      assertThat(cpusOfThreads()).containsOnly(all);
    }
  }

  @Test
  void leavesARankUnboundThatNeedsMoreCpusThanANodeHas() throws IOException {
    try (SparkSession spark = Sessions.start(Sessions.local(2).set("spark.task.cpus", "2"))) {
      assertThat(cpusOfRanks(on(spark, "host").workers(1))).containsExactly(all);
    }
  }

  @Test
  void bindsRanksNearTheirGpusAndShowsTheLayout() throws IOException {
    Simulation.need();
    try (SparkSession spark = Sessions.start(Sessions.local(2))) {
      assertThat(cpusOfRanks(on(spark, "nccl").workers(2))).containsExactly(second, first);
      assertThat(Gradring.doctor(spark).toString())
          .contains(
              "ranks are bound to NUMA nodes: node 0 has CPU "
                  + first
                  + " and GPU 1; node 4 has CPU "
                  + second
                  + " and GPU 0");
    }
  }

  @Test
  @Tag("slow")
  void spreadsRanksOfSeveralExecutorsAndFollowsAssignedGpus() throws IOException {
    Simulation.need();
    SparkConf conf = Sessions.executorsWithGpus(List.of("1", "0"));
    conf.set("spark.executor.extraJavaOptions", "-D" + NumaTopology.ROOT_PROPERTY + "=" + folder);
    try (SparkSession spark = Sessions.start(conf)) {
      assertThat(cpusOfRanks(on(spark, "host").workers(2)))
          .containsExactlyInAnyOrder(first, second);
      List<String> ranks =
          on(spark, "nccl")
              .workers(2)
              .run(
                  (comm, none) ->
                      TaskContext.get().resourcesJMap().get("gpu").addresses()[0]
                          + " near "
                          + cpus());
      assertThat(ranks).containsExactlyInAnyOrder("0 near " + second, "1 near " + first);
    }
  }

  @Test
  void spendsNoRoundWhereAllExecutorsAreKnownToShareOneNode() {
    assertThat(Settings.of(Sessions.local(2)).mayBindRanks()).isTrue();
    new FakeSysfs(folder).node(0, all);
    assertThat(Settings.of(Sessions.local(2)).mayBindRanks()).isFalse();
    assertThat(Settings.of(Sessions.local(2).setMaster("yarn")).mayBindRanks()).isTrue();
  }

  @Test
  void makesItsRoundAndGoesOnUnboundWithoutSysfs() {
    System.setProperty(NumaTopology.ROOT_PROPERTY, folder.resolve("absent").toString());
    List<byte[]> sent = new ArrayList<>();
    BackendProvider host = Backends.provider(Backend.HOST, Settings.of(Sessions.local(1)), "");
    try (ThreadBinding binding = new ThreadBinding()) {
      new RankAffinity(0, "host", 1, host)
          .bind(
              binding,
              mine -> {
                sent.add(mine);
                return List.of(mine);
              });
      assertThat(cpus()).isEqualTo(all);
    }
    assertThat(sent).hasSize(1);
  }

  @Test
  void releasesAPooledThreadOnceTheLastRankOnItsCpusHasEnded() throws Exception {
    ExecutorService pool = Executors.newSingleThreadExecutor();
    ExecutorService neighbour = Executors.newSingleThreadExecutor();
    ThreadBinding neighbours = new ThreadBinding();
    try {
      neighbour.submit(() -> bind(neighbours, first)).get();
      try (ThreadBinding binding = new ThreadBinding()) {
        bind(binding, first);
        assertThat(pool.submit(AffinityIT::cpus).get()).isEqualTo(first);
        // As the thread of a later rank, it must not take what it inherited for what it was given.
        assertThat(CpuList.format(pool.submit(ThreadBinding::givenCpus).get())).isEqualTo(all);
      }
      assertThat(cpus()).isEqualTo(all);
      assertThat(neighbour.submit(AffinityIT::cpus).get()).isEqualTo(first);
      neighbour.submit(neighbours::close).get();
      assertThat(pool.submit(AffinityIT::cpus).get()).isEqualTo(all);
    } finally {
      pool.shutdown();
      neighbour.shutdown();
    }
  }

  @Test
  void leavesAloneAnOlderThreadThatItsOwnerBound() throws Exception {
    ExecutorService pool = Executors.newSingleThreadExecutor();
    try {
      BitSet own = CpuList.parse(first);
      pool.submit(
              () -> {
                Posix.setAffinity(Posix.THIS_THREAD, own);
                return null;
              })
          .get();
      try (ThreadBinding binding = new ThreadBinding()) {
        bind(binding, first);
      }
      assertThat(pool.submit(AffinityIT::cpus).get()).isEqualTo(first);
    } finally {
      pool.submit(
              () -> {
                Posix.setAffinity(Posix.THIS_THREAD, CpuList.parse(all));
                return null;
              })
          .get();
      pool.shutdown();
    }
  }

  @Test
  void changesNothingWhenTheSystemRefusesAndIgnoresAbsentCpus() throws IOException {
    try (ThreadBinding binding = new ThreadBinding()) {
      assertThatThrownBy(() -> bind(binding, "20000")).hasMessageContaining("sched_setaffinity");
      assertThat(cpus()).isEqualTo(all);
    }
    try (ThreadBinding binding = new ThreadBinding()) {
      assertThat(bind(binding, second + ",20000")).isEqualTo(second);
    }
    assertThat(cpus()).isEqualTo(all);
  }

  private static String bind(ThreadBinding binding, String cpus) throws IOException {
    binding.bind(CpuList.parse(cpus));
    return cpus();
  }

  private static Gradring<Object> on(SparkSession spark, String backend) {
    return Gradring.on(spark).set("spark.gradring.backend", backend);
  }

  private static List<String> cpusOfRanks(Gradring<Object> run) {
    return run.run((comm, none) -> cpus());
  }

  private static String cpus() {
    return cpusOf(new File("/proc/thread-self")).orElseThrow();
  }

  private static List<String> cpusOfThreads() {
    return Stream.of(new File("/proc/self/task").listFiles())
        .flatMap(thread -> cpusOf(thread).stream())
        .toList();
  }

  private static Optional<String> cpusOf(File thread) {
    try {
      return Files.readAllLines(thread.toPath().resolve("status")).stream()
          .filter(line -> line.startsWith("Cpus_allowed_list:"))
          .map(line -> line.substring(line.indexOf(':') + 1).strip())
          .findFirst();
    } catch (IOException ended) {
      return Optional.empty();
    }
  }
}
