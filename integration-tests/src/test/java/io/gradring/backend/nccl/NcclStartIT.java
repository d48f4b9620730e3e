package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.testing.Eventually;
import io.gradring.testing.gpu.Simulation;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Starts that fail. */
class NcclStartIT extends SimulatedRuns {
  @Test
  void anAbortDuringTheSplitFreesTheTwin() {
    long splits = Simulation.counter("splits");
    Simulation.inject("hang_split");
    assertThatThrownBy(
            () ->
                ranks()
                    .changing(
                        options -> {
                          interruptInSplit(Thread.currentThread(), splits + 2);
                          return options;
                        })
                    .check(2, SimulatedRuns::sum))
        .hasMessageContaining("interrupted");
  }

  @Test
  void slicesOfOneGpuAreRefusedAsSuchAndSlicesOfTwoRun() {
    inNewJvm(MigSlices.class, Map.of("SIMULATED_MIG_SLICES", "2"));
  }

  static final class MigSlices {
    private static final String SLICE = "MIG-53696d75-6c61-7465-6420-4d494720230";

    public static void main(String[] arguments) {
      assertThatThrownBy(() -> run("0", "1"))
          .hasMessageContainingAll(
              "ranks 0 and 1 are on two MIG slices of GPU-", "spark.gradring.backend=host");
      assertThatThrownBy(() -> run("1", "1")).hasMessageContaining("are both on " + SLICE + 1);
      run(SLICE + 1, SLICE + 2);
    }

    private static void run(String... assigned) {
      ranks()
          .changing(
              usual ->
                  new NcclOptions(
                      assigned[Integer.parseInt(usual.assignedGpu())],
                      "",
                      "",
                      "",
                      Map.of(),
                      true,
                      LONG,
                      LONG))
          .check(2, SimulatedRuns::sum);
    }
  }

  private static void interruptInSplit(Thread rank, long splits) {
    new Thread(
            () -> {
              Eventually.holds(() -> assertThat(Simulation.counter("splits")).isEqualTo(splits));
              rank.interrupt();
            })
        .start();
  }
}
