package io.gradring.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.gradring.Backend;
import io.gradring.Communicator;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import io.gradring.testing.Needs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs whose ranks share this JVM, without the plugin, and with Kryo at its strictest. */
class LocalRunsIT {
  private static final int SLOTS = 4;
  private static final AtomicInteger CALLS = new AtomicInteger();
  private static final CyclicBarrier ALL_SLOTS = new CyclicBarrier(SLOTS);
  private static final CountDownLatch OTHER_JOB_MAY_END = new CountDownLatch(1);

  private static SparkSession spark;
  private static JavaSparkContext context;

  record Summary(String name, List<Integer> ranks, Map<String, Double> figures) {}

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.local(SLOTS)
                .set("spark.gradring.backend", "host")
                .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
                .set("spark.kryo.registrationRequired", "true")
                .set("spark.kryo.registrator", GradringRegistrator.class.getName()));
    context = JavaSparkContext.fromSparkContext(spark.sparkContext());
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Whatever a test did, every slot must be free again and the session usable. */
  @AfterEach
  void leavesTheSessionUsable() {
    assertThat(Gradring.on(spark).run(LocalRunsIT::sumOfRanks)).containsExactly(6, 6, 6, 6);
    CALLS.set(0);
  }

  @Test
  void givesEachPartitionToItsRankUnshuffled() {
    assertThat(Gradring.on(numbers(6, 3).rdd()).workers(3).run(LocalRunsIT::rows))
        .containsExactly(List.of(0, 1), List.of(2, 3), List.of(4, 5));
  }

  @Test
  void dealsOtherInputEvenlyAndAlwaysAlike() {
    for (JavaRDD<Integer> input :
        List.of(
            numbers(5000, 7),
            numbers(5000, 1),
            numbers(5000, 9).coalesce(3),
            numbers(0, 1).union(numbers(5000, 2)))) {
      List<List<Integer>> shares = Gradring.on(input).workers(3).run(LocalRunsIT::rows);
      assertThat(shares.stream().flatMap(List::stream).sorted())
          .containsExactlyElementsOf(IntStream.range(0, 5000).boxed().toList());
      assertThat(shares)
          .allSatisfy(share -> assertThat(share).isSorted().hasSizeBetween(1660, 1673));
    }
    assertThat(Gradring.on(context.<Integer>emptyRDD()).workers(2).run(LocalRunsIT::rows))
        .containsExactly(List.of(), List.of());
    assertThat(
            Gradring.on(spark.range(0, 3, 1, 1))
                .workers(4)
                .run((comm, rows) -> rows.hasNext() ? rows.next() : null))
        .containsExactly(0L, 1L, 2L, null);
  }

  @Test
  void doesNotCountSlowInputAgainstTheStart() {
    JavaRDD<Integer> slow =
        numbers(2, 2)
            .map(
                row -> {
                  Thread.sleep(1500L * row);
                  return row;
                });
    for (JavaRDD<Integer> input : List.of(slow.repartition(2), slow.map(row -> row).cache())) {
      assertThat(
              Gradring.on(input)
                  .workers(2)
                  .set("spark.gradring.startTimeout", "1s")
                  .run(LocalRunsIT::rows))
          .hasSize(2);
    }
  }

  @Test
  void sendsArraysEnumsAndUnmodifiableCollectionsThroughStrictKryo() {
    List<Object> results =
        Gradring.on(spark)
            .workers(2)
            .run(
                (comm, none) ->
                    comm.rank() == 0
                        ? comm.allGatherObject(Map.of(comm.backend(), List.of(1, 2, 3)))
                        : comm.allGatherObject(new float[][] {{1}}).size());
    assertThat(((List<?>) results.get(0)).get(0)).isEqualTo(Map.of(Backend.HOST, List.of(1, 2, 3)));
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .workers(1)
                    .run(
                        (comm, none) -> comm.allGatherObject(new Summary("", List.of(), Map.of()))))
        .hasMessageContainingAll("not registered", "Summary");
  }

  @Test
  void choosesTheBackendByTheGpusAndSaysWhy() {
    Simulation.need();
    try (Logs logs = new Logs()) {
      assertThat(
              Gradring.on(spark)
                  .set("spark.gradring.backend", "auto")
                  .run((comm, none) -> comm.backend() + " " + Simulation.currentDevice()))
          .containsExactly("NCCL 0", "NCCL 1", "NCCL 2", "NCCL 3");
      Eventually.holds(
          () ->
              assertThat(logs.lines())
                  .anyMatch(
                      line ->
                          line.matches(
                              "INFO Run .* NCCL backend .* a GPU for each: NCCL 2.28.9 .*")));
    }
  }

  @Test
  void runsTwoAtOnceWithoutMixingThem() {
    List<CompletableFuture<List<Long>>> runs =
        IntStream.of(1, 1000)
            .mapToObj(
                scale ->
                    CompletableFuture.supplyAsync(
                        () ->
                            Gradring.on(spark)
                                .workers(2)
                                .run(
                                    (comm, none) -> {
                                      ALL_SLOTS.await();
                                      long total = 0;
                                      for (int call = 0; call < 500; call++) {
                                        long[] values = {scale};
                                        comm.allReduce(values, Op.SUM);
                                        total += values[0];
                                      }
                                      return total;
                                    }),
                        task -> new Thread(task).start()))
            .toList();
    assertThat(runs.get(0).join()).containsExactly(1000L, 1000L);
    assertThat(runs.get(1).join()).containsExactly(1_000_000L, 1_000_000L);
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "nccl"})
  void givesAWorkersOwnExceptionWithItsStackAndDoesNotRetry(String backend) {
    Simulation.need();
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .set("spark.gradring.backend", backend)
                    .run(
                        (comm, none) -> {
                          comm.barrier();
                          if (comm.rank() == 2) {
                            CALLS.incrementAndGet();
                            throw new IOException("no such table");
                          }
                          try {
                            return sumOfRanks(comm, none);
                          } catch (GradringException echo) {
                            throw new IllegalStateException("an echo", echo);
                          }
                        }))
        .isInstanceOf(GradringException.class)
        .hasMessageStartingWith("The worker failed on rank 2: java.io.IOException: no such table")
        .cause()
        .satisfies(
            cause ->
                assertThat(cause.getStackTrace()[0].getClassName())
                    .isEqualTo(LocalRunsIT.class.getName()));
    assertThat(CALLS).hasValue(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"host", "nccl"})
  void warnsOfAStuckRankByNameAndThenFails(String backend) {
    Simulation.need();
    try (Logs logs = new Logs()) {
      assertThatThrownBy(
              () ->
                  Gradring.on(spark)
                      .workers(3)
                      .set("spark.gradring.backend", backend)
                      .set("spark.gradring.timeout", "2s")
                      .set("spark.gradring.warnAfter", "1s")
                      .run(
                          (comm, none) -> {
                            comm.barrier();
                            Thread.sleep(comm.rank() == 1 ? 600_000 : 0);
                            return sumOfRanks(comm, none);
                          }))
          .hasMessageContainingAll(
              "allReduce(1 x INT32, SUM) #2",
              "timed out after 2 s",
              "spark.gradring.timeout",
              "Missing: rank 1 on ");
      assertThat(logs.lines())
          .anyMatch(
              line ->
                  line.matches(
                      "WARN .*stalled.*Missing: rank 1 on [^;]*Waiting in allReduce.*rank 0 on"
                          + " .*rank 2 on .*"));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"hang_init", "block_streams"})
  void anInterruptFreesRanksThatAreStuckInNcclOrOnTheGpu(String fault) throws InterruptedException {
    Simulation.need();
    Simulation.inject(fault);
    try {
      CompletableFuture<Throwable> outcome = new CompletableFuture<>();
      Thread cell =
          new Thread(
              () ->
                  outcome.complete(
                      catchThrowable(
                          () ->
                              Gradring.on(spark)
                                  .set("spark.gradring.backend", "nccl")
                                  .run(
                                      (comm, none) -> {
                                        CALLS.incrementAndGet();
                                        return sumOfRanks(comm, none);
                                      }))));
      cell.start();
      Eventually.holds(
          () -> assertThat(CALLS.get() + Simulation.counter("inits_waiting")).isEqualTo(SLOTS));
      Thread.sleep(100);
      cell.interrupt();
      assertThat(outcome.join())
          .isInstanceOf(GradringException.class)
          .hasMessageContaining("interrupted");
      leavesTheSessionUsable();
    } finally {
      Simulation.clearFaults();
    }
    Eventually.holds(() -> assertThat(Simulation.counter("live_resources")).isZero());
  }

  @ParameterizedTest
  @ValueSource(strings = {"fail_init", "async_error"})
  void passesOnNcclsOwnErrorAndItsWarning(String fault) {
    Simulation.need();
    Simulation.inject(fault);
    try (Logs logs = new Logs()) {
      assertThatThrownBy(
              () ->
                  Gradring.on(spark)
                      .workers(2)
                      .set("spark.gradring.backend", "nccl")
                      .run(LocalRunsIT::sumOfRanks))
          .hasMessageContainingAll("NCCL reports", "NCCL_DEBUG");
      Eventually.holds(
          () -> assertThat(logs.lines()).anyMatch(line -> line.matches("WARN .*NCCL WARN.*")));
    } finally {
      Simulation.clearFaults();
    }
  }

  @Test
  void refusesMoreWorkersThanSlots() {
    assertThatThrownBy(() -> Gradring.on(spark).workers(5).run(LocalRunsIT::sumOfRanks))
        .isInstanceOf(GradringException.class)
        .hasMessageContainingAll("5 workers", "4 task slots", "fewer workers");
  }

  @Test
  void givesUpOnSlotsThatAnotherJobKeeps() {
    var otherJob =
        numbers(1, 1)
            .foreachAsync(
                row -> {
                  CALLS.incrementAndGet();
                  OTHER_JOB_MAY_END.await();
                });
    Eventually.holds(() -> assertThat(CALLS).hasValue(1));
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .set("spark.gradring.startTimeout", "500ms")
                    .run(LocalRunsIT::sumOfRanks))
        .hasMessageContainingAll("4 task slots to be free", "spark.gradring.startTimeout");
    OTHER_JOB_MAY_END.countDown();
    Eventually.holds(() -> assertThat(otherJob.isDone()).isTrue());
  }

  @Test
  void refusesAMisspeltKeyOnTheRunOrTheSession() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Gradring.on(spark).set("spark.gradring.timeuot", "1s"))
        .withMessageContaining("spark.gradring.timeout?");
    spark.conf().set("spark.gradring.retrys", "1");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Gradring.on(spark).run(LocalRunsIT::sumOfRanks))
        .withMessageContaining("spark.gradring.retries?");
    spark.conf().unset("spark.gradring.retrys");
  }

  @Test
  void namesWhatAWorkerCapturedAndCannotSend() {
    Thread captured = new Thread();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Gradring.on(spark).run((comm, none) -> captured.getName()))
        .withMessageContaining("java.lang.Thread");
  }

  @Test
  void namesAMissingNccl() {
    Simulation.need();
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .set("spark.gradring.backend", "nccl")
                    .set("spark.gradring.nccl.library", "/absent/libnccl.so.2")
                    .run(LocalRunsIT::sumOfRanks))
        .hasMessageContainingAll(
            "no NCCL",
            "/absent/libnccl.so.2",
            "spark.gradring.nccl.library",
            "spark.gradring.backend=host");
  }

  @Test
  void honoursTheInterfaceAndThePorts() throws IOException {
    Needs.bridge();
    assertThat(
            Gradring.on(spark)
                .workers(2)
                .set("spark.gradring.network.interface", "lo")
                .set("spark.gradring.network.ports", "29400-29499")
                .run(LocalRunsIT::sumOfRanks))
        .containsExactly(1, 1);
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .set("spark.gradring.network.interface", "absent0")
                    .run(LocalRunsIT::sumOfRanks))
        .hasMessageContainingAll("absent0", "network.interface", "lo");
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      String port = Integer.toString(taken.getLocalPort());
      assertThatThrownBy(
              () ->
                  Gradring.on(spark)
                      .set("spark.gradring.network.ports", port)
                      .run(LocalRunsIT::sumOfRanks))
          .hasMessageContainingAll("cannot listen", port, "network.ports");
    }
  }

  private static JavaRDD<Integer> numbers(int count, int partitions) {
    return context.parallelize(
        new ArrayList<>(IntStream.range(0, count).boxed().toList()), partitions);
  }

  private static List<Integer> rows(Communicator comm, Iterator<Integer> rows) {
    List<Integer> all = new ArrayList<>();
    rows.forEachRemaining(all::add);
    comm.barrier();
    return all;
  }

  static int sumOfRanks(Communicator comm, Iterator<?> unused) {
    int[] sum = {comm.rank()};
    comm.allReduce(sum, Op.SUM);
    return sum[0];
  }
}
