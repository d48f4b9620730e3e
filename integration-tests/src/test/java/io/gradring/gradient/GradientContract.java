package io.gradring.gradient;

import static io.gradring.DataType.BFLOAT16;
import static io.gradring.DataType.FLOAT16;
import static io.gradring.DataType.FLOAT32;
import static io.gradring.DataType.FLOAT64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.testing.ranks.Ranks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What Adasum and the synchroniser must do on every backend. */
public interface GradientContract {
  Ranks ranks();

  @Test
  default void trainsAsAPlainLoopDoes() {
    List<Scenario> scenarios = new ArrayList<>();
    for (DataType type : List.of(FLOAT32, FLOAT64)) {
      for (int variant = 0; variant < 8; variant++) {
        boolean adam = (variant & 1) != 0;
        int passes = (variant & 2) == 0 ? 1 : 3;
        double clip = (variant & 4) == 0 ? 0 : 2.5;
        for (String kind : List.of("none", "topk:0.1", "threshold:3", "partial:3")) {
          scenarios.add(new Scenario(type, Op.AVERAGE, kind, adam, passes, clip));
        }
        scenarios.add(new Scenario(type, Op.ADASUM, "none", adam, passes, clip));
        scenarios.add(new Scenario(type, Op.SUM, adam ? "none" : "topk:0.5", adam, passes, clip));
      }
      for (Op op : List.of(Op.AVERAGE, Op.ADASUM)) {
        scenarios.add(new Scenario(type, op, "float16", false, 1, 0));
        scenarios.add(new Scenario(type, op, "bfloat16", false, 2, 0));
      }
    }
    for (int size = 1; size <= 3; size++) {
      List<List<Scenario.Outcome>> outcomes =
          ranks().run(size, comm -> scenarios.stream().map(each -> each.run(comm)).toList());
      assertThat(outcomes).as("every rank's bits").containsOnly(outcomes.get(0));
      List<List<Scenario.Outcome>> onStream =
          ranks().run(size, comm -> scenarios.stream().map(each -> each.run(comm, true)).toList());
      assertThat(onStream).as("every rank's bits on the stream").containsOnly(onStream.get(0));
      for (int i = 0; i < scenarios.size(); i++) {
        Scenario scenario = scenarios.get(i);
        Scenario.Outcome outcome = outcomes.get(0).get(i);
        PlainTraining expected = new PlainTraining(scenario, size);
        assertThat(outcome.steps()).as("%s on %d", scenario, size).isEqualTo(expected.steps);
        assertThat(outcome.weights().stream().mapToDouble(x -> x).toArray())
            .as("%s on %d", scenario, size)
            .containsExactly(expected.weights(), within(tolerance(scenario)));
        assertThat(onStream.get(0).get(i))
            .as("%s on the stream of %d", scenario, size)
            .isEqualTo(new Scenario.Outcome(outcome.weights(), List.of(Step.Outcome.APPLIED)));
      }
    }
  }

  @Test
  default void leavesTheReducedGradientWhereThereIsNoOptimizer() {
    ranks()
        .check(
            2,
            comm -> {
              GradientSync sync =
                  GradientSync.on(comm).parameter("a", 1).parameter("b", 1).clipNorm(2.5).build();
              sync.begin(comm.rank() == 0 ? 1 : 3);
              sync.gradients().copyFrom(comm.rank() == 0 ? new int[] {0, 4} : new int[] {4, 4});
              sync.readyAll();
              assertThat(sync.end()).isEqualTo(new Step(Step.Outcome.APPLIED, 4, 5));
              assertThat(Plain.read(sync.gradient("a"))).containsExactly(1.5);
              assertThat(Plain.read(sync.gradient("b"))).containsExactly(2);
            });
  }

  @Test
  default void refusesStatedExamplesThatTheRanksDidNotHave() {
    Ranks.Check job =
        comm -> {
          GradientSync sync = GradientSync.on(comm).parameter("a", 1).build();
          assertThatIllegalStateException().isThrownBy(sync::lastStep);
          assertThatIllegalArgumentException().isThrownBy(() -> sync.begin(3, 2));
          sync.begin(2, 5);
          sync.readyAll();
          sync.endOnStream();
          sync.finish();
        };
    assertThatThrownBy(() -> ranks().check(2, job)).hasMessageContainingAll("told of 5", "had 4");
  }

  @Test
  default void float16OverflowsOnlyIfTheMeanDoes() {
    ranks()
        .check(
            2,
            comm -> {
              GradientSync sync =
                  GradientSync.on(comm)
                      .parameter("a", 1)
                      .compression(Compression.float16())
                      .build();
              for (float mean : new float[] {60_000, 70_000}) {
                sync.begin(1000);
                sync.gradients().copyFrom(new float[] {mean});
                sync.readyAll();
                assertThat(sync.end().outcome())
                    .isEqualTo(mean < 65_504 ? Step.Outcome.APPLIED : Step.Outcome.SKIPPED);
              }
            });
  }

  @Test
  default void topKKeepsExactlyItsShareOfEqualElementsAndLosesNothing() {
    ranks()
        .check(
            1,
            comm -> {
              int count = 30_000;
              GradientSync sync =
                  GradientSync.on(comm)
                      .parameter("a", count)
                      .compression(Compression.topK(0.3))
                      .build();
              for (int step = 0; step < 5; step++) {
                float[] gradient = new float[count];
                Arrays.fill(gradient, step == 0 ? -2 : 0);
                sync.begin(1);
                sync.gradients().copyFrom(gradient);
                sync.readyAll();
                sync.end();
                int now = step;
                assertThat(Plain.read(sync.gradients()))
                    .isEqualTo(
                        IntStream.range(0, count)
                            .mapToDouble(i -> i / 9000 == now ? -2 : 0)
                            .toArray());
              }
            });
  }

  @Test
  default void adasumTakesEveryFloatTypeArraysAndAsyncCalls() {
    ranks()
        .check(
            3,
            comm -> {
              List<double[]> all =
                  IntStream.range(0, 3).mapToObj(GradientContract::related).toList();
              double[] mine = all.get(comm.rank());
              double[] expected = Plain.adasum(all);
              for (DataType type : List.of(FLOAT16, BFLOAT16, FLOAT32, FLOAT64)) {
                Tensor now = comm.tensor(type, mine.length);
                Tensor later = comm.tensor(type, mine.length);
                now.copyFrom(mine);
                later.copyFrom(mine);
                var future = comm.allReduceAsync(later, Op.ADASUM);
                comm.allReduce(now, Op.ADASUM);
                future.join();
                assertThat(Plain.read(now))
                    .containsExactly(expected, within(8 * precision(type)))
                    .isEqualTo(Plain.read(later));
              }
              comm.allReduce(mine, Op.ADASUM);
              assertThat(mine).containsExactly(expected, within(1e-12));
            });
  }

  @Test
  default void adasumAddsOrthogonalGradientsAveragesEqualOnesAndIgnoresZeros() {
    ranks()
        .check(
            3,
            comm -> {
              float[] orthogonal = new float[3];
              orthogonal[comm.rank()] = comm.rank() + 1;
              float[] equal = {1, -2, 3};
              float[] lonely = comm.rank() == 1 ? equal.clone() : new float[3];
              float[] none = new float[3];
              List.of(orthogonal, equal, lonely, none, new float[0])
                  .forEach(values -> comm.allReduce(values, Op.ADASUM));
              assertThat(orthogonal).containsExactly(1, 2, 3);
              assertThat(equal).containsExactly(1, -2, 3);
              assertThat(lonely).containsExactly(1, -2, 3);
              assertThat(none).containsOnly(0);
            });
  }

  /** Neither orthogonal nor parallel to another rank's, so that the pairing shows. */
  static double[] related(int rank) {
    return Plain.mix(0.5, Plain.values(1003, rank), 0.1 * (rank % 4 + 1), Plain.values(1003, -1));
  }

  static double precision(DataType type) {
    return switch (type) {
      case FLOAT16 -> 0x1p-10;
      case BFLOAT16 -> 0x1p-7;
      case FLOAT32 -> 0x1p-23;
      default -> 1e-14;
    };
  }

  private static double tolerance(Scenario scenario) {
    return switch (scenario.compression()) {
      case "float16" -> 3e-4;
      case "bfloat16" -> 2e-3;
      case "none", "partial:3" -> scenario.type() == FLOAT32 ? 2e-5 : 1e-11;
      default -> scenario.type() == FLOAT32 ? 2e-5 : 1e-7;
    };
  }
}
