package io.gradring.gradient;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The synchroniser's overlap, refusals and checkpoints. */
class GradientSyncIT {
  @TempDir Path folder;

  @Test
  void reducesABucketWhileThePassGoesOn() {
    new ThreadRanks()
        .check(
            2,
            comm -> {
              GradientSync sync = twoBuckets(comm).build();
              sync.begin(1);
              sync.gradient("late").copyFrom(new int[] {2 * comm.rank(), 4});
              sync.ready("late");
              Eventually.holds(
                  () -> assertThat(Plain.read(sync.gradient("late"))).containsExactly(1, 4));
              sync.ready("early");
              sync.end();
            });
  }

  @Test
  void refusesMisuseAndStaysUsable() {
    new ThreadRanks()
        .check(
            2,
            comm -> {
              GradientSync sync = twoBuckets(comm).build();
              assertThatIllegalStateException()
                  .isThrownBy(() -> sync.ready("late"))
                  .withMessageContaining("no pass has begun");
              sync.begin(1);
              comm.barrier();
              sync.ready("late");
              assertThatIllegalStateException()
                  .isThrownBy(comm::barrier)
                  .withMessageContaining("between ready and end");
              assertThatIllegalStateException()
                  .isThrownBy(() -> sync.ready("late"))
                  .withMessageContainingAll("late again", "passesPerStep");
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> sync.ready("lat"))
                  .withMessageContaining("'lat' among early, late");
              assertThatIllegalStateException()
                  .isThrownBy(sync::end)
                  .withMessageContaining("unused was called for early");
              assertThatIllegalStateException().isThrownBy(sync::finish);
              sync.unused("early");
              assertThat(sync.end().examples()).isEqualTo(2);
              comm.barrier();

              assertThatIllegalArgumentException()
                  .isThrownBy(
                      twoBuckets(comm).reduce(Op.ADASUM).compression(Compression.topK(0.1))::build)
                  .withMessageContaining("not with topk:0.1");
              assertThatIllegalArgumentException()
                  .isThrownBy(twoBuckets(comm).compression(Compression.partialUpdate(2))::build)
                  .withMessageContaining("needs an optimizer");
              assertThatIllegalArgumentException()
                  .isThrownBy(twoBuckets(comm).parameter("of" + comm.rank(), 2)::build)
                  .withMessageContaining(
                      "rank 1 has the parameter of1 of 2 where rank 0 has the parameter of0");
            });
  }

  @Test
  void aFailureInAPassIsTheCauseThoughABucketIsUnderWay() {
    assertThatThrownBy(
            () ->
                new ThreadRanks()
                    .check(
                        2,
                        comm -> {
                          try (GradientSync sync = twoBuckets(comm).build()) {
                            sync.begin(1);
                            sync.ready("late");
                            if (comm.rank() == 1) {
                              throw new ArithmeticException("in the backward pass");
                            }
                            sync.ready("early");
                            sync.end();
                          }
                        }))
        .hasMessageContainingAll("rank 1", "in the backward pass");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"none", "float16", "bfloat16", "topk:0.01", "threshold:0.00005", "partial:4"})
  void aCompressionIsWrittenAsItIsRead(String text) {
    assertThat(Compression.parse(" " + text.replace(":", " : ").replace('f', 'F')))
        .hasToString(text);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Compression.parse(text + "%"))
        .withMessageContaining("such as topk:0.01");
  }

  @ParameterizedTest
  @CsvSource({"AVERAGE, topk:0.1", "ADASUM, float16", "AVERAGE, partial:3"})
  void resumesWithTheSameBits(Op op, String compression) {
    Scenario scenario = new Scenario(DataType.FLOAT32, op, compression, true, 1, 0);
    List<double[]> whole = train(scenario, "whole", 6);
    train(scenario, "cut", 3);
    assertThat(train(scenario, "cut", 6))
        .allSatisfy(weights -> assertThat(weights).isEqualTo(whole.get(0)));
    assertThatThrownBy(
            () -> train(new Scenario(DataType.FLOAT32, Op.AVERAGE, "none", true, 1, 0), "cut", 6))
        .hasMessageContaining("model.compression is");
  }

  @ParameterizedTest
  @CsvSource({"AVERAGE, topk:0.01", "ADASUM, bfloat16"})
  void underNcclOnlyScalarsReachTheHost(Op op, String compression) {
    Simulation.need();
    long before = Simulation.counter("bytes_to_host");
    new ThreadRanks()
        .onNccl("")
        .check(
            2,
            comm -> {
              GradientSync sync =
                  GradientSync.on(comm)
                      .parameter("a", 100_000)
                      .reduce(op)
                      .compression(Compression.parse(compression))
                      .optimizer(PlainOptimizer.real(true))
                      .build();
              sync.begin(1);
              sync.gradients().copyFrom(Plain.values(100_000, comm.rank()));
              sync.readyAll();
              sync.end();
            });
    assertThat(Simulation.counter("bytes_to_host") - before).isBetween(1L, 2000L);
  }

  @ParameterizedTest
  @CsvSource({"2, false", "8, true"})
  void topKWarnsWhereItOutgrowsThePlainGradientAndGivesTheSameMean(int ranks, boolean outgrows) {
    try (Logs logs = new Logs()) {
      List<double[]> means =
          new ThreadRanks()
              .run(
                  ranks,
                  comm -> {
                    GradientSync sync =
                        GradientSync.on(comm)
                            .parameter("a", 8)
                            .compression(Compression.topK(0.25))
                            .build();
                    int[] gradient = {1, 1, 1, 1, 1, 1, 1, 1};
                    gradient[comm.rank()] = 8;
                    gradient[(comm.rank() + 1) % 8] = 16;
                    sync.begin(1);
                    sync.gradients().copyFrom(gradient);
                    sync.readyAll();
                    sync.end();
                    return Plain.read(sync.gradients());
                  });
      double[] expected =
          outgrows ? new double[] {3, 3, 3, 3, 3, 3, 3, 3} : new double[] {4, 12, 8, 0, 0, 0, 0, 0};
      assertThat(means).allSatisfy(mean -> assertThat(mean).isEqualTo(expected));
      assertThat(logs.lines())
          .filteredOn(line -> line.matches("WARN topk:0.25 on 8 ranks.*plain.*"))
          .hasSize(outgrows ? 1 : 0);
    }
  }

  private List<double[]> train(Scenario scenario, String name, int steps) {
    String path = folder.resolve(name).toString();
    return new ThreadRanks()
        .run(
            2,
            comm -> {
              GradientSync sync = scenario.build(comm);
              Checkpoints checkpoints = Checkpoints.in(comm, path).include("model", sync);
              checkpoints.restore();
              while (sync.steps() < steps) {
                scenario.pass(comm, sync, (int) sync.steps());
                if (sync.steps() == 3) {
                  checkpoints.save(3);
                }
              }
              sync.finish();
              return Plain.read(sync.weights());
            });
  }

  private static GradientSync.Builder twoBuckets(Communicator comm) {
    return GradientSync.on(comm).parameter("early", 2).parameter("late", 2).bucketBytes(8);
  }
}
