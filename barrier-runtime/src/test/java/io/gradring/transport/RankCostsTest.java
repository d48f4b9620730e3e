package io.gradring.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.testing.Eventually;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.ProcessLimits;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.function.Failable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What ranks hold of their process, after every collective but allToAll, as their number grows. */
@Tag("slow")
class RankCostsTest {
  private static final int[] SIZES = {16, 64, 256};

  /** For each rank. */
  private record Costs(double descriptors, double sockets, double mappings, double threads) {}

  private record Descriptor(String number, String target) {}

  @BeforeEach
  void needsBridge() {
    Needs.bridge();
  }

  @Test
  void theRanksOfOneJvmHoldOneFileAndNoSocket() {
    for (int size : SIZES) {
      // A ring buffer, the slots of the world and of a split, and a tensor.
      assertThat(costs(new ThreadRanks(), size)).isEqualTo(new Costs(1.0 / size, 0, 4, 0));
    }
  }

  @Test
  void aJvmMapsEachRankOfItsHostOnce() {
    for (int size : SIZES) {
      Costs costs = costs(new ThreadRanks().inJvms(rank -> 2 * rank / size), size);
      // Each JVM also keeps its view of the last tensors that the other one's ranks have freed.
      assertThat(costs.mappings()).isBetween(4.0, 2 * 4 + 1.0);
      assertThat(costs.threads()).isEqualTo(2.0 / size);
      assertThat(costs.sockets()).isLessThanOrEqualTo(2 * log2(size));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4})
  void acrossHostsCostsGrowWithTheLogarithmAtMost(int perHost) {
    for (int size : SIZES) {
      Costs costs = costs(new ThreadRanks().onHosts(rank -> rank / perHost), size);
      assertThat(costs.descriptors()).as("%d ranks", size).isBetween(1.0, 6 * log2(size));
      assertThat(costs.mappings()).isLessThanOrEqualTo(4);
      assertThat(costs.threads()).isEqualTo(1.0 / perHost);
    }
  }

  @Test
  void aRunThatCannotFitIsRefusedWithTheFilesItNeeds() {
    Throwable refusal = catchThrowable(() -> onFourHosts(200).check(64, comm -> {}));
    assertThat(refusal)
        .hasMessageContainingAll(
            "The start failed on rank",
            "for 16 of the run's 64 ranks",
            "its limit is 200",
            "ulimit -n");
    onFourHosts(needed(refusal)).check(64, RankCostsTest::callAll);
  }

  @Test
  void soAreSendsToEveryRankBeforeTheyReachTheLimit() {
    Ranks.Check toAll =
        comm -> {
          for (int distance = 1; distance < comm.size(); distance++) {
            comm.sendReceive(
                comm.tensor(DataType.INT32, 1),
                (comm.rank() + distance) % comm.size(),
                comm.tensor(DataType.INT32, 1),
                Math.floorMod(comm.rank() - distance, comm.size()));
          }
        };
    Throwable refusal = catchThrowable(() -> onFourHosts(600).check(64, toAll));
    assertThat(refusal).hasMessageContainingAll("between every two ranks", "its limit is 600");
    onFourHosts(needed(refusal)).check(64, toAll);
  }

  @Test
  void tensorsPastTheLimitOnMappingsArePrivateAndARunPastItIsRefused() {
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .within(new ProcessLimits(4096, 0, 1010, 1000))
                    .check(4, comm -> {}))
        .hasMessageContainingAll("needs 1016", "its limit is 1010", "vm.max_map_count");
    long before = mappings();
    new ThreadRanks()
        .within(new ProcessLimits(4096, 0, 1100, 1000))
        .check(
            4,
            comm -> {
              for (int i = 0; i < 100; i++) {
                comm.tensor(DataType.FLOAT32, 1000);
              }
              assertThat(CheckedCall.ALL_REDUCE.isRight(comm, 1000, 0)).isTrue();
              assertThat(mappings() - before).isBetween(20L, 100L);
            });
  }

  private static ThreadRanks onFourHosts(long maxFiles) {
    return new ThreadRanks()
        .onHosts(rank -> rank / 16)
        .within(new ProcessLimits(maxFiles, 0, 65_530, 0));
  }

  private static long needed(Throwable refusal) {
    return Long.parseLong(StringUtils.substringBetween(refusal.getMessage(), "needs ", ","));
  }

  private static Costs costs(ThreadRanks ranks, int size) {
    // Classes that load later would open their jars.
    ranks.check(3, RankCostsTest::callAll);
    // What earlier tests left open may close at any time, so it does not count.
    Set<Descriptor> earlier = descriptors();
    Costs before = count(size, earlier);
    Costs during =
        ranks
            .waitingAtMost(Duration.ofMinutes(2))
            .run(
                size,
                comm -> {
                  callAll(comm);
                  comm.allReduce(comm.tensor(DataType.FLOAT32, 10_000), Op.SUM);
                  comm.barrier();
                  return comm.rank() == 0 ? count(size, earlier) : null;
                })
            .get(0);
    Costs costs =
        new Costs(
            during.descriptors() - before.descriptors(),
            during.sockets() - before.sockets(),
            during.mappings() - before.mappings(),
            during.threads() - before.threads());
    System.out.println(size + " ranks, for each: " + costs);
    Eventually.holds(() -> assertThat(count(size, earlier)).as("after the run").isEqualTo(before));
    return costs;
  }

  private static void callAll(Communicator comm) {
    for (CheckedCall call :
        EnumSet.complementOf(EnumSet.of(CheckedCall.ALL_TO_ALL, CheckedCall.ALL_REDUCE_ASYNC))) {
      assertThat(call.isRight(comm, 1, 0)).as("%s", call).isTrue();
    }
    assertThat(CheckedCall.ALL_REDUCE.isRight(comm, 20_000, 0)).isTrue();
  }

  private static Costs count(double ranks, Set<Descriptor> earlier) {
    List<String> files =
        descriptors().stream()
            .filter(descriptor -> !earlier.contains(descriptor))
            .map(Descriptor::target)
            .filter(file -> file.matches("socket:.*|anon_inode:.*|/memfd:.*"))
            .toList();
    return new Costs(
        files.size() / ranks,
        files.stream().filter(file -> file.startsWith("socket:")).count() / ranks,
        mappings() / ranks,
        Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("gradring"))
                .count()
            / ranks);
  }

  private static Set<Descriptor> descriptors() {
    return Arrays.stream(new File("/proc/self/fd").listFiles())
        .map(link -> new Descriptor(link.getName(), target(link)))
        .collect(Collectors.toSet());
  }

  private static String target(File descriptor) {
    try {
      return Files.readSymbolicLink(descriptor.toPath()).toString();
    } catch (IOException closedSince) {
      return "";
    }
  }

  private static long mappings() {
    return Failable.get(() -> Files.readAllLines(Path.of("/proc/self/maps"))).stream()
        .filter(line -> line.contains("memfd:gradring"))
        .count();
  }

  private static double log2(int size) {
    return Integer.numberOfTrailingZeros(size);
  }
}
