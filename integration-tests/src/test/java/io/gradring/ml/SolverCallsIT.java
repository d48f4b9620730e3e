package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.comm.InternalCommunicator;
import io.gradring.failure.RankHealth;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.family.linear.CustomTask;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Interference;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.Sessions;
import io.gradring.timing.RankMeter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Counts a solver's collectives. What an iteration takes is a long fit's count less a short one's.
 */
class SolverCallsIT {
  private static final int RANKS = 3;
  private static final int NARROW = 40;
  private static final int WIDE = 17_000;
  private static final int ROWS = 20;

  /** {@code points} are the passes over the rows. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Fitted(long calls, long points, double[] coefficients) {}

  @ParameterizedTest
  @CsvSource({"false, 0", "false, 0.5", "true, 0", "true, 0.5"})
  void aNarrowModelMakesOneCallForEachPoint(boolean onNccl, double elasticNet) {
    Fitted few = fit(ranks(onNccl), NARROW, elasticNet, 2);
    Fitted many = fit(ranks(onNccl), NARROW, elasticNet, 12);

    assertThat(many.calls() - few.calls())
        .isEqualTo(many.points() - few.points())
        .isGreaterThanOrEqualTo(10);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aWideModelMakesThreeAndOneMoreAfterASearch(boolean onNccl) {
    Fitted few = fit(ranks(onNccl), WIDE, 0, 2);
    Fitted many = fit(ranks(onNccl), WIDE, 0, 8);

    long points = many.points() - few.points();
    long rejected = points - 6;
    assertThat(rejected).isBetween(0L, 3L);
    assertThat(many.calls() - few.calls()).isBetween(3 * points, 3 * points + rejected);
  }

  /** The ranks' copies would drift apart. */
  @ParameterizedTest
  @ValueSource(doubles = {0, 0.5})
  void processorsThatRoundDifferentlyShardANarrowModelAndReachTheSameOne(double elasticNet) {
    ThreadRanks mixed =
        ranks(false)
            .with(
                new Interference() {
                  @Override
                  public CpuLoops loops(int rank, CpuLoops usual) {
                    return rank == 1 ? CpuLoops.available().get(0) : usual;
                  }
                });

    Fitted sharded = fit(mixed, NARROW, elasticNet, 12);
    Fitted replicated = fit(ranks(false), NARROW, elasticNet, 12);

    assertThat(sharded.calls() - replicated.calls()).isGreaterThan(2 * sharded.points());
    assertThat(sharded.coefficients()).containsExactly(replicated.coefficients(), within(1e-9));
  }

  @Test
  void aWideModelIsMllibs() throws IOException {
    List<Row> rows = new ArrayList<>();
    for (int rank = 0; rank < RANKS; rank++) {
      double[] values = values(rank, WIDE);
      for (int row = 0; row < ROWS; row++) {
        rows.add(
            RowFactory.create(
                (double) (row % 2),
                Vectors.dense(Arrays.copyOfRange(values, row * WIDE, (row + 1) * WIDE)),
                1.0));
      }
    }
    try (SparkSession spark =
        Sessions.start(Sessions.local(RANKS).set("spark.gradring.backend", "host"))) {
      Dataset<Row> data = Data.frame(spark, rows, 2).cache();

      assertThat(
              Fits.numbers(
                  new LogisticRegression()
                      .setRegParam(0.1)
                      .setTol(0)
                      .setMaxIter(14)
                      .setNumWorkers(RANKS)
                      .setMaxBlockSizeInMB(0.5),
                  data))
          .containsExactly(
              Fits.numbers(
                  new org.apache.spark.ml.classification.LogisticRegression()
                      .setRegParam(0.1)
                      .setTol(0)
                      .setMaxIter(14),
                  data),
              within(1e-6));
    }
  }

  private static ThreadRanks ranks(boolean onNccl) {
    if (onNccl) {
      Simulation.need();
    }
    return (onNccl ? new ThreadRanks().onNccl("") : new ThreadRanks()).onHosts(rank -> rank / 2);
  }

  /** Also checks that all ranks end with the same bits. */
  private static Fitted fit(ThreadRanks ranks, int columns, double elasticNet, int iterations) {
    List<Fitted> all = ranks.run(RANKS, comm -> fitOnRank(comm, columns, elasticNet, iterations));
    assertThat(all)
        .allSatisfy(one -> assertThat(one.coefficients()).isEqualTo(all.get(0).coefficients()));
    return all.get(0);
  }

  private static Fitted fitOnRank(
      InternalCommunicator comm, int columns, double elasticNet, int iterations) throws Exception {
    RankMeter meter =
        ((RankHealth)
                FieldUtils.readField(FieldUtils.readField(comm, "session", true), "health", true))
            .meter();
    meter.start(null);
    AtomicInteger points = new AtomicInteger();
    CustomTask task =
        new CustomTask(
            new Penalty(0.01, elasticNet, true, true),
            (margins, labels, losses, slopes) -> {
              points.incrementAndGet();
              Arrays.setAll(losses, i -> Math.log1p(Math.exp(margins[i])) - labels[i] * margins[i]);
              Arrays.setAll(slopes, i -> 1 / (1 + Math.exp(-margins[i])) - labels[i]);
            },
            true);
    Object[] block =
        HeapBlock.toArrays(
            List.of(
                HeapBlock.of(
                    columns,
                    IntStream.range(0, ROWS).mapToDouble(row -> row % 2).toArray(),
                    IntStream.range(0, ROWS).mapToDouble(row -> 1).toArray(),
                    values(comm.rank(), columns),
                    new int[0],
                    new int[0])));
    try (RowStore store = TestRows.newStore(comm, DataType.FLOAT64)) {
      DataSummary summary =
          TestRows.load(comm, List.<Object[]>of(block).iterator(), Labels.REAL, 0, store);
      FitRecorder recorder =
          new FitRecorder(
              comm, new SolverConfig(iterations, 0, null, 0, FitIdentity.NONE), summary);
      LinearModel model =
          task.run(
              new FitContext(comm, store.seal(), summary, recorder, Optional.empty(), size -> {}));
      assertThat(recorder.history()).hasSize(iterations + 1);
      return new Fitted(meter.read().calls(), points.get(), model.coefficients());
    }
  }

  private static double[] values(int rank, int columns) {
    return new Random(rank).doubles((long) ROWS * columns).toArray();
  }
}
