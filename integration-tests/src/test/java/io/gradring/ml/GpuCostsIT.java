package io.gradring.ml;

import static io.gradring.ml.RankFits.block;
import static io.gradring.ml.RankFits.fit;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.gradient.GradientSync;
import io.gradring.gradient.Optimizer;
import io.gradring.ml.family.kmeans.KMeansTask;
import io.gradring.ml.family.linear.Bounds;
import io.gradring.ml.family.linear.HingeTask;
import io.gradring.ml.family.linear.LeastSquaresTask;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.LogisticTask;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.family.pca.PcaTask;
import io.gradring.ml.family.perceptron.MiniBatchTask;
import io.gradring.ml.family.perceptron.NetworkSpec;
import io.gradring.ml.family.perceptron.Perceptron;
import io.gradring.ml.run.task.FitTask;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Counts what training asks of the simulated GPUs and of the network. What a step costs is the
 * difference between a long run and a short one.
 */
@ExtendWith(StrictSimulation.class)
class GpuCostsIT {
  private static final int RANKS = 3;
  private static final FitTask<?> LOGISTIC =
      new LogisticTask(new Penalty(1e-6, 0, true, true), "binomial", 2, 0, null, Bounds.NONE);

  /** Of all ranks. {@code writes} are the system calls of the workers' own threads. */
  private record Costs(long waits, long allocations, long ncclCalls, long writes) {
    Costs minus(Costs other) {
      return new Costs(
          waits - other.waits,
          allocations - other.allocations,
          ncclCalls - other.ncclCalls,
          writes - other.writes);
    }
  }

  @ParameterizedTest
  @CsvSource({"3, none", "1, none", "2, float16", "1, bfloat16", "2, topk:0.1"})
  void aPerceptronStepHasNoWaitNoAllocationNoRoundTripAndOneNcclCall(
      int ranksPerHost, String compression) {
    int[] layers = {6, 5, 2};
    Costs costs =
        perceptron(ranksPerHost, layers, compression, 300)
            .minus(perceptron(ranksPerHost, layers, compression, 20));
    assertThat(costs.waits()).isZero();
    assertThat(costs.allocations()).isZero();
    assertThat(costs.ncclCalls()).isEqualTo(280 * RANKS);
    assertThat(costs.writes()).as("a few at the epoch's end may differ").isLessThan(30);
  }

  @Test
  void aPerceptronOfTwoBucketsMakesTwoNcclCallsAStep() {
    int[] layers = {1500, 1500, 2};
    Costs costs = perceptron(2, layers, "none", 4).minus(perceptron(2, layers, "none", 2));
    assertThat(costs).isEqualTo(new Costs(0, 0, 2 * 2 * RANKS, costs.writes()));
  }

  /** The control for the counts above. */
  @Test
  void aStepThatIsWaitedForShowsInTheCounts() {
    Ranks.Check job =
        comm -> {
          GradientSync sync = GradientSync.on(comm).parameter("a", 1).build();
          for (int step = 0; step < 100; step++) {
            sync.begin(1);
            sync.readyAll();
            sync.end();
          }
        };
    Costs costs = costs(1, job);
    assertThat(costs.waits()).isGreaterThan(100 * RANKS);
    assertThat(costs.writes()).isGreaterThan(100 * RANKS);
    assertThat(costs.allocations()).isPositive();
  }

  @Test
  void aRankQueuesClippedCompressedAndSkippedStepsBeforeTheOthersHaveBegun() {
    CountDownLatch queued = new CountDownLatch(1);
    costs(
        1,
        comm -> {
          GradientSync sync =
              GradientSync.on(comm)
                  .parameter("a", 1)
                  .parameter("b", 1)
                  .bucketBytes(Float.BYTES)
                  .compression(Compression.float16())
                  .clipNorm(2.5)
                  .optimizer(Optimizer.sgd(1, 0))
                  .build();
          for (int step = 0; step < 5; step++) {
            if (step == 1 && comm.rank() > 0) {
              assertThat(queued.await(15, TimeUnit.SECONDS)).isTrue();
            }
            sync.begin(comm.rank() == 0 ? 2 : 1, 4);
            comm.kernels().fill(sync.gradient("b"), step == 2 && comm.rank() == 2 ? Double.NaN : 4);
            sync.ready("b");
            comm.kernels().fill(sync.gradient("a"), 3);
            sync.ready("a");
            sync.endOnStream();
          }
          queued.countDown();
          float[] weights = new float[2];
          sync.weights().copyTo(weights);
          assertThat(weights).containsExactly(-4 * 1.5f, -4 * 2f);
          assertThat(sync.nonFiniteSteps()).isEqualTo(1);
        });
  }

  @ParameterizedTest
  @CsvSource({"3, false, FLOAT64", "1, true, FLOAT64", "2, false, FLOAT32"})
  void anLbfgsIterationHasAtMostThreeWaits(int ranksPerHost, boolean sparse, DataType type) {
    Costs costs = lbfgs(ranksPerHost, sparse, type, 15).minus(lbfgs(ranksPerHost, sparse, type, 5));
    assertThat(costs.waits()).isBetween(10L * RANKS, 3 * 10L * RANKS);
    assertThat(costs.allocations()).isZero();
  }

  /** The last has centres of 4.8 MB, which no single staging buffer holds. */
  @ParameterizedTest
  @CsvSource({"3, 10, 40, false", "1, 100, 5, false", "2, 7, 30, true", "1, 100, 6000, false"})
  void aKMeansIterationHasOneWait(int ranksPerHost, int k, int columns, boolean sparse) {
    FitTask<?> task = new KMeansTask(k, sparse, 0, 1, new double[0], "features");
    Costs costs = iterations(ranksPerHost, task, columns, sparse);
    assertThat(costs).isEqualTo(new Costs(3 * RANKS, 0, 3 * RANKS, costs.writes()));
  }

  /** The last has a matrix of 4.9 MB. */
  @ParameterizedTest
  @CsvSource({"3, 4, false", "1, 50, true", "2, 1100, false"})
  void aGlmIterationHasOneWait(int ranksPerHost, int columns, boolean sparse) {
    Costs costs = iterations(ranksPerHost, RankFits.POISSON, columns, sparse);
    assertThat(costs).isEqualTo(new Costs(3 * RANKS, 0, 2 * 3 * RANKS, costs.writes()));
  }

  @ParameterizedTest
  @CsvSource({"pca, false", "pca, true", "normal, false", "normal, true"})
  void aWiderMatrixComesToTheHostWithNoMoreWaits(String kind, boolean sparse) {
    FitTask<?> task =
        kind.equals("pca")
            ? new PcaTask(2, "features")
            : new LeastSquaresTask(new Penalty(0.1, 0, true, true), "normal", "label");
    assertThat(waitsOf(task, 200, sparse)).isLessThanOrEqualTo(waitsOf(task, 10, sparse));
  }

  /** A hinge's line searches often take several points. Models of 17,000 columns are sharded. */
  @ParameterizedTest
  @CsvSource({"2, 80", "12, 80", "5, 17000"})
  void aTuningPassHasAtMostTwoWaits(int settings, int columns) {
    Costs costs = tuning(settings, columns, 6).minus(tuning(settings, columns, 2));
    // A narrow pass makes one call. A wide one makes three for each setting that has not ended.
    long passes = costs.ncclCalls() / (columns == 80 ? 1 : 3 * settings);
    assertThat(passes).isGreaterThanOrEqualTo(4 * RANKS);
    assertThat(costs.waits()).isBetween(passes, 2 * passes);
  }

  @Test
  void rowsThatStreamFromAFileAddNoWaitAndGiveTheSameFit() throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.local(1)
                .set("spark.gradring.backend", "nccl")
                .set("spark.gradring.dataMemory", "9k"))) {
      Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.MIXED, 2, 1, 1), 1);
      LogisticRegression estimator = new LogisticRegression().setTol(0).setMaxBlockSizeInMB(0.004);
      long sent = Simulation.counter("bytes_to_device");
      Costs start = counted(0);
      estimator.setMaxIter(2).fit(data);
      Costs between = counted(0);
      double[] streamed = estimator.setMaxIter(8).fit(data).coefficients().toArray();
      Costs costs = counted(0).minus(between).minus(between.minus(start));
      assertThat(Simulation.counter("bytes_to_device") - sent)
          .as("over 10 passes")
          .isGreaterThan(10 * 50_000);
      assertThat(costs.waits()).isBetween(6L, 3 * 6L);
      assertThat(costs.allocations()).isZero();
      spark.conf().set("spark.gradring.dataMemory", "0");
      spark.conf().set("spark.gradring.backend", "host");
      assertThat(streamed)
          .containsExactly(estimator.fit(data).coefficients().toArray(), within(1e-10));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void rowsPastTheUsualChunkStillTakeOnePassOfLaunches(boolean sparse) {
    Object[] block = block(1000, 100, sparse, 1);
    List<Integer> chunks =
        new ThreadRanks()
            .onNccl("")
            .run(
                1,
                comm ->
                    fit(comm, LOGISTIC, DataType.FLOAT64, 0, Collections.nCopies(90, block))
                        .chunks());
    assertThat(chunks).containsExactly(1);
  }

  private static Costs perceptron(int ranksPerHost, int[] layers, String compression, int steps) {
    long count = Perceptron.parameters(layers).values().stream().mapToLong(Long::longValue).sum();
    NetworkSpec network =
        new NetworkSpec(
            layers, new Random(1).doubles(count, -0.1, 0.1).toArray(), "features", 0, 1);
    FitTask<?> task =
        new MiniBatchTask(
            network, true, RANKS, 0.01, 1, Op.AVERAGE, Compression.parse(compression), false);
    return costs(
        ranksPerHost,
        comm ->
            fit(
                comm,
                task,
                task.rowForm().type(),
                1,
                List.<Object[]>of(block(steps, layers[0], false, comm.rank()))));
  }

  private static Costs lbfgs(int ranksPerHost, boolean sparse, DataType type, int iterations) {
    return costs(
        ranksPerHost,
        comm -> {
          List<Object[]> blocks = List.<Object[]>of(block(60, 80, sparse, comm.rank()));
          assertThat(fit(comm, LOGISTIC, type, iterations, blocks).history())
              .hasSize(iterations + 1);
        });
  }

  /** Of three iterations. */
  private static Costs iterations(int ranksPerHost, FitTask<?> task, int columns, boolean sparse) {
    return fitted(ranksPerHost, task, columns, sparse, 5)
        .minus(fitted(ranksPerHost, task, columns, sparse, 2));
  }

  private static long waitsOf(FitTask<?> task, int columns, boolean sparse) {
    return fitted(RANKS, task, columns, sparse, 1).waits();
  }

  private static Costs fitted(
      int ranksPerHost, FitTask<?> task, int columns, boolean sparse, int iterations) {
    return costs(
        ranksPerHost,
        comm ->
            fit(
                comm,
                task,
                DataType.FLOAT64,
                iterations,
                List.<Object[]>of(block(40, columns, sparse, comm.rank()))));
  }

  private static Costs tuning(int settings, int columns, int iterations) {
    List<FitTask<LinearModel>> tasks =
        IntStream.range(0, settings)
            .<FitTask<LinearModel>>mapToObj(
                i -> new HingeTask(new Penalty(0.01 * (1 + i), 0, true, true), "label", 2))
            .toList();
    return costs(
        2,
        comm ->
            RankFits.fitTogether(
                comm,
                tasks,
                DataType.FLOAT64,
                iterations,
                List.<Object[]>of(block(40, columns, false, comm.rank()))));
  }

  private static Costs costs(int ranksPerHost, Ranks.Check job) {
    Costs before = counted(0);
    List<Long> writes =
        new ThreadRanks()
            .onNccl("")
            .onHosts(rank -> rank / ranksPerHost)
            .run(
                RANKS,
                comm -> {
                  long first = writesOfThread();
                  job.run(comm);
                  return writesOfThread() - first;
                });
    return counted(writes.stream().mapToLong(Long::longValue).sum()).minus(before);
  }

  private static Costs counted(long writes) {
    return new Costs(
        Simulation.counter("waits"),
        Simulation.counter("allocations"),
        Simulation.counter("collectives"),
        writes);
  }

  private static long writesOfThread() throws IOException {
    String counts = Files.readString(Path.of("/proc/thread-self/io"));
    return Long.parseLong(counts.replaceAll("(?s).*syscw: (\\d+).*", "$1"));
  }
}
