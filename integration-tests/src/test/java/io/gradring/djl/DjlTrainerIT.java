package io.gradring.djl;

import static io.gradring.djl.SmallModel.joined;
import static io.gradring.djl.SmallModel.rows;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import ai.djl.Device;
import ai.djl.ndarray.types.DataType;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.Batch;
import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.gradient.GradientSync;
import io.gradring.gradient.Optimizer;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Ranks in one JVM, against DJL's own trainer. Each rank starts from weights of its own. */
class DjlTrainerIT {
  private static final double[][] A = rows(5, 1);
  private static final double[][] B = rows(2, 2);
  private static final double[][] C = rows(3, 3);
  private static final double[][] D = rows(7, 4);

  @BeforeAll
  static void prepare() {
    Torch.prepare();
  }

  @ParameterizedTest
  @CsvSource({"false, FLOAT32", "false, FLOAT64", "true, FLOAT32"})
  void unevenRanksEqualOneTrainerOnTheJoinedBatches(boolean nccl, DataType type) throws Exception {
    ThreadRanks ranks = new ThreadRanks();
    if (nccl) {
      Simulation.need();
      ranks.onNccl("");
    }
    IntFunction<SmallModel> models = seed -> SmallModel.of(type, seed);
    assertThat(together(ranks, models, sync -> {}, List.of(List.of(), List.of(A, B, C), only(D))))
        .containsExactly(alone(List.of(joined(A, D), B, C)), within(1e-5));
  }

  @Test
  void accumulatedPassesEqualOneLargerBatch() throws Exception {
    assertThat(
            together(
                new ThreadRanks(),
                DjlTrainerIT::floats,
                sync -> sync.passesPerStep(2),
                List.of(List.of(A, B, D, A), List.of(C, D, B))))
        .containsExactly(alone(List.of(joined(A, B, C, D), joined(D, A, B))), within(1e-5));
  }

  @Test
  void otherReductionsKeepTheRanksEqual() {
    List<List<double[][]>> batches = List.of(List.of(A, B), only(C));
    double[] averaged = together(new ThreadRanks(), SmallModel::withBatchNorm, sync -> {}, batches);
    for (Consumer<GradientSync.Builder> options :
        List.<Consumer<GradientSync.Builder>>of(
            sync -> sync.reduce(Op.ADASUM),
            sync -> sync.clipNorm(0.01),
            sync -> sync.compression(Compression.topK(0.25)))) {
      assertThat(together(new ThreadRanks(), SmallModel::withBatchNorm, options, batches))
          .isNotEqualTo(averaged);
    }
  }

  @Test
  void batchNormStatisticsAreAveragedByBatchSize() {
    new ThreadRanks()
        .check(
            3,
            comm -> {
              try (SmallModel small = SmallModel.withBatchNorm(comm.rank())) {
                List<List<double[][]>> batches = List.of(only(A), only(B), List.of());
                small.fit(trainer(comm, small), 1, batches.get(comm.rank()));
                // They start at 0 and 1, and move a tenth of the way.
                assertThat(small.parameters("runningMean"))
                    .containsExactly(
                        IntStream.range(0, 3)
                            .mapToDouble(i -> 0.1 * mean(joined(A, B), i))
                            .toArray(),
                        within(1e-6));
                assertThat(small.parameters("runningVar"))
                    .containsExactly(
                        IntStream.range(0, 3)
                            .mapToDouble(
                                i -> 0.9 + 0.1 * (5 * variance(A, i) + 2 * variance(B, i)) / 7)
                            .toArray(),
                        within(1e-6));
              }
            });
  }

  @Test
  void aStepWithANaNOnOneRankLeavesNoTraceOnAny() {
    double[][] poisoned = rows(4, 5);
    poisoned[2][1] = Double.NaN;
    assertThat(
            together(
                new ThreadRanks(),
                SmallModel::withBatchNorm,
                sync -> {},
                List.of(List.of(A, D, B), List.of(C, poisoned, D))))
        .containsExactly(
            together(
                new ThreadRanks(),
                SmallModel::withBatchNorm,
                sync -> {},
                List.of(List.of(A, B), List.of(C, D))));
  }

  @Test
  void aHandWrittenLoopEndsItsEpochsAndOneRankMayValidateAlone() throws Exception {
    double[] expected = alone(List.of(joined(A, C), B));
    new ThreadRanks()
        .check(
            2,
            comm -> {
              try (SmallModel small = floats(comm.rank());
                  Trainer trainer = trainer(comm, small)) {
                // As for a loaded model, the first pass must do the broadcast.
                small
                    .model
                    .getBlock()
                    .initialize(small.model.getNDManager(), DataType.FLOAT32, SmallModel.INPUT);
                List<double[][]> mine = comm.rank() == 0 ? List.of(A, B) : only(C);
                for (int epoch = 0; epoch < 2; epoch++) {
                  for (Batch batch : trainer.iterateDataset(small.dataset(mine))) {
                    EasyTrain.trainBatch(trainer, batch);
                    trainer.step();
                  }
                  if (comm.rank() == 0) {
                    EasyTrain.evaluateDataset(trainer, small.dataset(mine));
                  }
                }
                assertThat(small.parameters("")).containsExactly(expected, within(1e-5));
              }
            });
  }

  @Test
  void stepsLeaveNoArraysBehind() {
    new ThreadRanks()
        .check(
            2,
            comm -> {
              try (SmallModel small = SmallModel.withBatchNorm(0);
                  Trainer trainer = trainer(comm, small)) {
                trainer.initialize(SmallModel.INPUT);
                int[] arrays = new int[3];
                for (int step = 0; step < arrays.length; step++) {
                  try (Batch batch = small.batch(A)) {
                    EasyTrain.trainBatch(trainer, batch);
                    trainer.step();
                  }
                  arrays[step] = small.model.getNDManager().getManagedArrays().size();
                }
                assertThat(arrays).containsOnly(arrays[0]);
              }
            });
  }

  @Test
  void refusesWhatItCannotKeepInStep() {
    new ThreadRanks()
        .check(
            1,
            comm -> {
              try (SmallModel small = floats(0);
                  Trainer trainer = trainer(comm, small)) {
                assertThatThrownBy(() -> EasyTrain.trainBatch(trainer, small.batch(A)))
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContainingAll("rank 0", "trainer.initialize");
                trainer.initialize(SmallModel.INPUT);
                assertThatThrownBy(trainer::step)
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("no example");
                EasyTrain.trainBatch(trainer, small.batch(A));
                small.model.getBlock().freezeParameters(true);
                assertThatThrownBy(trainer::step)
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("frozen");
                small.model.getBlock().freezeParameters(false);
                assertThatThrownBy(
                        () ->
                            GradringDjl.newTrainer(
                                    comm,
                                    small.model,
                                    small.config,
                                    sync -> sync.optimizer(Optimizer.adam(1)))
                                .initialize(SmallModel.INPUT))
                    .hasMessageContaining("an optimizer of Gradring's");
                small.config.optDevices(new Device[] {Device.gpu(0), Device.gpu(1)});
                assertThatThrownBy(() -> trainer(comm, small))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("optDevices");
              }
              try (SmallModel small = SmallModel.of(DataType.FLOAT16, 0);
                  Trainer trainer = trainer(comm, small)) {
                assertThatThrownBy(() -> trainer.initialize(SmallModel.INPUT))
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("[FLOAT16]");
              }
            });
  }

  private static List<double[][]> only(double[][] batch) {
    return List.<double[][]>of(batch);
  }

  private static SmallModel floats(int seed) {
    return SmallModel.of(DataType.FLOAT32, seed);
  }

  private static Trainer trainer(Communicator comm, SmallModel small) {
    return GradringDjl.newTrainer(comm, small.model, small.config);
  }

  /** The parameters after two epochs, which must have the same bits on every rank. */
  private static double[] together(
      ThreadRanks ranks,
      IntFunction<SmallModel> models,
      Consumer<GradientSync.Builder> options,
      List<List<double[][]>> batchesOfRank) {
    List<double[]> results =
        ranks.run(
            batchesOfRank.size(),
            comm -> {
              try (SmallModel small = models.apply(comm.rank())) {
                return small.fit(
                    GradringDjl.newTrainer(comm, small.model, small.config, options),
                    2,
                    batchesOfRank.get(comm.rank()));
              }
            });
    assertThat(Arrays.stream(results.get(0))).allMatch(Double::isFinite);
    assertThat(results).allSatisfy(result -> assertThat(result).containsExactly(results.get(0)));
    return results.get(0);
  }

  /** In float32, the only type that DJL's own trainer can step. */
  private static double[] alone(List<double[][]> batches) throws Exception {
    try (SmallModel small = floats(0)) {
      return small.fit(small.model.newTrainer(small.config), 2, batches);
    }
  }

  private static double mean(double[][] rows, int column) {
    return Arrays.stream(rows).mapToDouble(row -> row[column]).average().orElseThrow();
  }

  private static double variance(double[][] rows, int column) {
    double mean = mean(rows, column);
    return Arrays.stream(rows).mapToDouble(row -> Math.pow(row[column] - mean, 2)).sum()
        / (rows.length - 1);
  }
}
