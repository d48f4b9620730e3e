package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.backend.vendor.HostGpus;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.Posix;
import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.cuda.CudaGpu;
import io.gradring.testing.gpu.NcclRange;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.Rendezvous;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** NCCL's variables, which belong to the process and are mostly read once. */
@Tag("slow")
class NcclEnvironmentIT extends SimulatedRuns {
  private static final String NAME = "NCCL_TEST_VARIABLE";

  @Test
  void aRunsVariableIsGoneInTheNextRun() {
    assertThat(seenBy(Map.of(NAME, "first"))).isEqualTo("first");
    assertThat(seenBy(Map.of())).isEqualTo("unset");
  }

  @Test
  void theExecutorsOwnValueComesBack() {
    String name = "NCCL_TEST_EXECUTORS_OWN";
    Posix.setEnvironment(name, "own");
    assertThat(during(Map.of(name, "run"), () -> valueOf(name))).isEqualTo("run");
    assertThat(during(Map.of(), () -> valueOf(name))).isEqualTo("own");
  }

  @Test
  void aRunKeepsItsVariableWhileAnotherStarts() {
    assertThat(during(Map.of(NAME, "outer"), () -> seenBy(Map.of()))).isEqualTo("outer");
    assertThat(seenBy(Map.of())).isEqualTo("unset");
  }

  @ParameterizedTest
  @ValueSource(strings = {"0", "1"})
  void commBlockingIsSetAsideWithAWarning(String value) {
    assertThat(inNewJvm(HungStart.class, Map.of("NCCL_COMM_BLOCKING", value)))
        .contains("Ignoring NCCL_COMM_BLOCKING=" + value);
  }

  @Test
  void aLaterRunCannotMakeATwinThatWouldConnectLazily() {
    assertThat(inNewJvm(LazyThenEager.class, Map.of())).contains("Ignoring NCCL_RUNTIME_CONNECT=0");
  }

  @Test
  void anNcclThatOtherCodeHasStartedKeepsTheDeadlineAndGetsNoTwin() {
    inNewJvm(StartedByOthers.class, Map.of("NCCL_COMM_BLOCKING", "1"));
  }

  @Test
  void executorsThatWouldConnectDifferentlyAreRefused() {
    inNewJvm(UnlikeExecutors.class, Map.of("NCCL_RUNTIME_CONNECT", "0"));
  }

  @Test
  void aCollectiveThatBlocksWhileItConnectsKeepsTheDeadline() {
    String library = NcclRange.FROM_2_22.library();
    inNewJvm(AbsentPeer.class, Map.of("NCCL_RUNTIME_CONNECT", "1", "LIBRARY", library));
  }

  static final class AbsentPeer {
    public static void main(String[] arguments) {
      CountDownLatch returned = new CountDownLatch(1);
      Ranks.Check job =
          comm -> {
            if (comm.rank() == 0) {
              try {
                sum(comm);
              } finally {
                returned.countDown();
              }
            } else if (!returned.await(15, TimeUnit.SECONDS)) {
              System.exit(1);
            }
          };
      ThreadRanks ranks = new ThreadRanks().onNccl(System.getenv("LIBRARY")).onHosts(rank -> rank);
      assertThatThrownBy(() -> ranks.waitingAtMost(Duration.ofSeconds(3)).check(2, job))
          .hasMessageContaining("timed out");
      assertThat(Simulation.counter("blocking_ring_connections")).isOne();
    }
  }

  static final class UnlikeExecutors {
    public static void main(String[] arguments) {
      assertThat(Cuda.deviceCount()).isGreaterThan(1);
      Nccl nccl = new Nccl("NCCL", List.of("libnccl.so.2"), "");
      List<byte[]> posts = new ArrayList<>();
      Rendezvous soFar =
          mine -> {
            posts.add(mine);
            return posts;
          };
      HostGpus.checkWithAll(0, nccl, soFar);
      Posix.unsetEnvironment("NCCL_RUNTIME_CONNECT");
      assertThatThrownBy(() -> HostGpus.checkWithAll(1, nccl, soFar))
          .hasMessageContainingAll("ranks 0 and 1", "spark.executorEnv.NCCL_RUNTIME_CONNECT");
    }
  }

  static final class HungStart {
    public static void main(String[] arguments) {
      ranks().check(2, SimulatedRuns::sum);
      assertStartTimesOut();
      assertThat(Simulation.counter("live_resources")).isZero();
    }
  }

  static final class LazyThenEager {
    public static void main(String[] arguments) {
      ranks(Map.of(), false, LONG).check(2, SimulatedRuns::sum);
      ranks(Map.of("NCCL_RUNTIME_CONNECT", "0"), true, LONG).check(2, SimulatedRuns::sum);
      assertThat(Simulation.counter("blocking_ring_connections")).isZero();
    }
  }

  static final class StartedByOthers {
    public static void main(String[] arguments) {
      assertThat(Cuda.deviceCount()).isPositive();
      Nccl nccl = new Nccl("NCCL", List.of("libnccl.so.2"), "");
      try (CudaGpu gpu = new CudaGpu(0);
          NativeBuffer handle = new NativeBuffer(Long.BYTES)) {
        gpu.makeCurrent();
        assertThat(nccl.initBlocking(handle.address(), 1, nccl.uniqueId(), 0)).isZero();
        gpu.clearCurrent();
      }
      ranks().check(2, SimulatedRuns::sum);
      assertThat(Simulation.counter("splits")).isZero();
      assertStartTimesOut();
    }
  }

  private static void assertStartTimesOut() {
    Simulation.inject("hang_init");
    assertThatThrownBy(() -> ranks(Map.of(), true, SHORT).check(2, SimulatedRuns::sum))
        .hasMessageContainingAll("timed out", SHORT.setting());
  }

  private static String seenBy(Map<String, String> variables) {
    return during(variables, () -> valueOf(NAME));
  }

  private static String during(Map<String, String> variables, Supplier<String> work) {
    return ranks(variables, true, LONG).run(1, comm -> work.get()).get(0);
  }

  private static String valueOf(String name) {
    return Posix.environment(name).orElse("unset");
  }
}
