package io.gradring.spark.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.failure.RankFailure;
import io.gradring.gradient.Checkpoints;
import io.gradring.ml.CustomRegression;
import io.gradring.ml.CustomRegressionModel;
import io.gradring.ml.Data;
import io.gradring.ml.GBTRegressor;
import io.gradring.ml.Loss;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.spark.slots.ScalaLists;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.scheduler.ExecutorDecommissionInfo;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;
import scala.Option;

/**
 * Three executors of one slot. The application asks for no more than it has, so none is replaced
 * unless a test says so.
 */
@Tag("slow")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class LostNodesIT {
  private static SparkSession spark;
  private static CoarseGrainedSchedulerBackend cluster;

  @TempDir Path folder;

  /** Least squares, which takes its time on three ranks. */
  record SlowSquares() implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      if (TaskContext.get().numPartitions() == 3) {
        LockSupport.parkNanos(400_000_000);
      }
      for (int i = 0; i < margins.length; i++) {
        slopes[i] = margins[i] - labels[i];
        losses[i] = slopes[i] * slopes[i] / 2;
      }
    }
  }

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.executors(3)
                .set("spark.gradring.backend", "host")
                .set("spark.decommission.enabled", "true")
                .set("spark.gradring.dataMemory", "1k"));
    cluster = (CoarseGrainedSchedulerBackend) spark.sparkContext().schedulerBackend();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  @Order(1)
  void aFitThatLosesAnExecutorEndsOnTheOtherTwoAtTheSameOptimum() throws Exception {
    List<String> log =
        fitWhile(
            folder.toString(),
            2,
            executor -> assertThat(spark.sparkContext().killExecutor(executor)).isTrue());
    assertThat(log).anyMatch(line -> line.contains("starts again (1 of 2 retries)"));
  }

  @Test
  @Order(2)
  void aNoticeLeadsToACheckpointAndAMoveThatCostsNoRetry() throws Exception {
    growTo(3);
    List<String> log = fitWhile(folder.toString(), 1_000_000, LostNodesIT::decommission);
    assertThat(log)
        .anyMatch(line -> line.contains("has saved a checkpoint, and leaves an executor"))
        .noneMatch(line -> line.contains("retries"));
  }

  @Test
  @Order(3)
  void aRangeTakesANewExecutorAtItsNextAttempt() throws Exception {
    String files = folder.toString();
    Future<List<Integer>> sizes =
        CompletableFuture.supplyAsync(
            () ->
                Gradring.on(spark)
                    .workers(1, 3)
                    .run(
                        (comm, none) -> {
                          if (!Files.exists(Path.of(files, "first-" + comm.rank()))
                              && comm.size() == 2) {
                            Files.createFile(Path.of(files, "first-" + comm.rank()));
                            Eventually.holds(() -> assertThat(Path.of(files, "grown")).exists());
                            throw RankFailure.secondary("a link broke", null);
                          }
                          return comm.size();
                        }));
    Eventually.holds(() -> assertThat(folder.resolve("first-1")).exists());
    growTo(3);
    Files.createFile(folder.resolve("grown"));
    assertThat(sizes.get(2, TimeUnit.MINUTES)).containsExactly(3, 3, 3);
  }

  @Test
  @Order(4)
  void aFitWithNoFolderGoesOnFromASnapshot() throws Exception {
    fitWhile("", 0, executor -> assertThat(spark.sparkContext().killExecutor(executor)).isTrue());
  }

  @Test
  @Order(5)
  void aWorkersOwnSnapshotHasItsSharedItsGrowingAndItsRanksState() {
    List<String> found =
        Gradring.on(spark)
            .workers(2)
            .run(
                (comm, none) -> {
                  Tensor shared = comm.tensor(DataType.INT64, 1 << 20);
                  Tensor own = comm.tensor(DataType.INT64, 1);
                  long[][] list = {{}};
                  Checkpoints memory =
                      Checkpoints.inMemory(comm, "a test")
                          .shared("shared", shared)
                          .perRank("own", own)
                          .growing("list", () -> list[0], values -> list[0] = values);
                  long step = memory.restore().map(Checkpoints.Restored::step).orElse(0L);
                  long[] values = LongStream.range(0, shared.count()).toArray();
                  long[] rank = {10 + comm.rank()};
                  if (step == 0) {
                    shared.copyFrom(values);
                    own.copyFrom(rank);
                    list[0] = new long[] {4, 5};
                    memory.save(7);
                    comm.barrier();
                    throw RankFailure.secondary("a link broke", null);
                  }
                  shared.copyTo(values);
                  own.copyTo(rank);
                  return step
                      + " "
                      + values[values.length - 1]
                      + " "
                      + rank[0]
                      + Arrays.toString(list[0]);
                });
    assertThat(found).containsExactly("7 1048575 10[4, 5]", "7 1048575 11[4, 5]");
  }

  @Test
  @Order(6)
  void boostingGoesOnFromASnapshotToTheSameTrees() throws Exception {
    Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.DENSE, 0, 0, 1), 3);
    GBTRegressor boosting = new GBTRegressor().setMaxDepth(2).setStepSize(0.01).setMaxIter(500);
    GBTRegressionModel resumed =
        fitUntilOneIsResumed(rounds -> boosting.setMaxIter(500 * rounds).fit(data));
    assertThat(resumed.toDebugString()).isEqualTo(boosting.fit(data).toDebugString());
  }

  @Test
  @Order(7)
  void miniBatchesGoOnFromASnapshotWithTheirHistory() throws Exception {
    Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.DENSE, 2, 0, 1), 3);
    MultilayerPerceptronClassifier adam =
        new MultilayerPerceptronClassifier()
            .setSolver("adam")
            .setLayers(new int[] {Data.COLUMNS, 2})
            .setBatchSize(600)
            .setTol(Double.MIN_VALUE)
            .setStepSize(1e-5);
    double[] history =
        fitUntilOneIsResumed(rounds -> adam.setMaxIter(4000 * rounds).fit(data))
            .summary()
            .objectiveHistory();
    // Each step has all rows, so the workers change only the rounding.
    double[] whole = adam.fit(data).summary().objectiveHistory();
    assertThat(Arrays.copyOf(history, whole.length / 2))
        .containsExactly(Arrays.copyOf(whole, whole.length / 2), within(1e-3));
    assertThat(history[history.length - 1]).isCloseTo(whole[whole.length - 1], within(1e-3));
  }

  /** Makes ever longer fits, until one lasts long enough to lose an executor after a snapshot. */
  private static <M> M fitUntilOneIsResumed(IntFunction<M> fit) throws Exception {
    for (int length = 1; ; length *= 2) {
      assertThat(length).isLessThan(256);
      if (executors().size() < 3) {
        growTo(3);
      }
      List<Progress> reports = new CopyOnWriteArrayList<>();
      RunListener listener = addingTo(reports);
      Gradring.addListener(listener);
      try {
        int chosen = length;
        Future<M> model = CompletableFuture.supplyAsync(() -> fit.apply(chosen));
        Eventually.holds(() -> assertThat(reports).isNotEmpty());
        try {
          model.get(2, TimeUnit.SECONDS);
        } catch (TimeoutException stillRunning) {
          assertThat(spark.sparkContext().killExecutor(executors().get(0))).isTrue();
        }
        M fitted = model.get(2, TimeUnit.MINUTES);
        if (reports.get(reports.size() - 1).figures().containsKey("resumed at step")) {
          return fitted;
        }
      } finally {
        Gradring.removeListener(listener);
      }
    }
  }

  private static RunListener addingTo(List<Progress> reports) {
    return new RunListener() {
      @Override
      public void onProgress(RunInfo run, Progress progress) {
        reports.add(progress);
      }
    };
  }

  /** Strikes an executor a few iterations in, and returns the driver's log. */
  private List<String> fitWhile(String checkpoints, int checkpointInterval, Consumer<String> blow)
      throws Exception {
    Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.DENSE, 0, 0, 1), 3);
    List<Progress> reports = new CopyOnWriteArrayList<>();
    RunListener listener = addingTo(reports);
    Gradring.addListener(listener);
    try (Logs logs = new Logs()) {
      Future<CustomRegressionModel> model =
          CompletableFuture.supplyAsync(
              () ->
                  new CustomRegression()
                      .setLoss(new SlowSquares())
                      .setTol(0)
                      .setMaxIter(200)
                      .setCheckpointDir(checkpoints)
                      .setCheckpointInterval(checkpointInterval)
                      .fit(data));
      Eventually.holds(() -> assertThat(reports).anyMatch(progress -> progress.step() >= 5));
      blow.accept(executors().get(0));
      double[] fitted = model.get(2, TimeUnit.MINUTES).coefficients().toArray();
      assertThat(fitted)
          .containsExactly(
              new org.apache.spark.ml.regression.LinearRegression()
                  .fit(data)
                  .coefficients()
                  .toArray(),
              within(1e-6));
      assertThat(reports.get(reports.size() - 1).figures().get("resumed at step")).isPositive();
      assertThat(logs.lines())
          .anyMatch(line -> line.contains("workers=3"))
          .anyMatch(line -> line.contains("goes on with 2 of 3 workers"));
      return logs.lines();
    } finally {
      Gradring.removeListener(listener);
    }
  }

  private static void decommission(String executor) {
    assertThat(
            cluster.decommissionExecutor(
                executor, new ExecutorDecommissionInfo("a test", Option.empty()), true, false))
        .isTrue();
  }

  private static void growTo(int count) {
    Eventually.holds(() -> assertThat(cluster.getExecutorIds().size()).isEqualTo(count - 1));
    spark
        .sparkContext()
        .requestTotalExecutors(count, 0, scala.collection.immutable.Map$.MODULE$.empty());
    Eventually.holds(() -> assertThat(executors()).hasSize(count));
  }

  private static List<String> executors() {
    return ScalaLists.<String>call(cluster, "getExecutorIds").stream()
        .filter(cluster::isExecutorActive)
        .toList();
  }
}
