package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.Op;
import io.gradring.ml.LinearRegression;
import io.gradring.spark.Gradring;
import io.gradring.spark.Worker;
import io.gradring.spark.driver.FaultInjector;
import io.gradring.spark.driver.FaultPlugin;
import io.gradring.testing.Eventually;
import io.gradring.testing.Logs;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * A job for a cluster of four cores on two hosts, which starts with no executors and is not told
 * how many it can get.
 */
public final class DynamicTour {
  private static final int SLOTS = 4;

  private final SparkSession spark;
  private final String folder;
  private final AtomicInteger speculated = new AtomicInteger();

  private DynamicTour(SparkSession spark, String folder) {
    this.spark = spark;
    this.folder = folder;
    spark
        .sparkContext()
        .addSparkListener(
            new SparkListener() {
              @Override
              public void onTaskStart(SparkListenerTaskStart start) {
                speculated.addAndGet(start.taskInfo().speculative() ? 1 : 0);
              }
            });
  }

  /** Takes an empty folder, the process that started the cluster, and a number of faults. */
  public static void main(String[] arguments) throws Exception {
    SparkConf conf =
        new SparkConf()
            .set("spark.ui.enabled", "false")
            .set("spark.executor.cores", "1")
            .set("spark.plugins", FaultPlugin.class.getName())
            .set("spark.dynamicAllocation.enabled", "true")
            .set("spark.dynamicAllocation.executorAllocationRatio", "0.5")
            .set("spark.dynamicAllocation.schedulerBacklogTimeout", "1s")
            .set("spark.dynamicAllocation.executorIdleTimeout", "4s")
            .set("spark.dynamicAllocation.shuffleTracking.enabled", "true")
            .set("spark.speculation", "true")
            .set("spark.speculation.quantile", "0.1")
            .set("spark.speculation.efficiency.enabled", "false");
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      DynamicTour tour = new DynamicTour(spark, arguments[0]);
      tour.awaitNoExecutors();
      tour.trainOnGpusOfItsOwn();
      tour.awaitNoExecutors();
      List<double[]> fits = tour.fitSideBySide();
      // MLlib's summaries leave shuffles, which keep executors until the driver collects them.
      System.gc();
      tour.cancelWaitingRuns();
      tour.takeWhatComes();
      tour.runEachRankOnce();
      tour.startALoneRankAgain();
      new FaultInjector(spark, ProcessHandle.of(Long.parseLong(arguments[1])).orElseThrow())
          .inflict(Integer.parseInt(arguments[2]), Path.of(arguments[0]));
      assertThat(Gradring.doctor(spark, 2).isHealthy()).isTrue();
      tour.awaitNoExecutors();
      // Last, since its own shuffles would keep executors.
      double[] expected =
          new org.apache.spark.ml.regression.LinearRegression()
              .fit(Stored.data(spark))
              .coefficients()
              .toArray();
      assertThat(fits)
          .hasSize(4)
          .allSatisfy(fit -> assertThat(fit).containsExactly(expected, within(1e-9)));
      System.out.println("Toured under dynamic allocation on Spark " + spark.version());
    }
  }

  private void awaitNoExecutors() {
    Eventually.holds(
        () ->
            assertThat(spark.sparkContext().statusTracker().getExecutorInfos())
                .as("the driver and the executors")
                .hasSize(1));
  }

  private void trainOnGpusOfItsOwn() {
    JavaRDD<String> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(1, 2, 3, 4), 2)
            .map(row -> row + " on " + TaskContext.get().resourcesJMap().size() + " GPUs");
    List<String> seen =
        Gradring.on(rows)
            .workers(2)
            .set("spark.gradring.executor.gpus", "1")
            .set("spark.gradring.executor.memory", "600m")
            .set("spark.gradring.executor.memoryOverhead", "500m")
            .run(
                (comm, mine) -> {
                  assertThat(Runtime.getRuntime().maxMemory()).isBetween(500L << 20, 600L << 20);
                  int[] ranks = {1};
                  comm.allReduce(ranks, Op.SUM);
                  return ranks[0]
                      + " ranks of "
                      + comm.backend()
                      + ": "
                      + mine.next()
                      + ", "
                      + mine.next();
                });
    assertThat(
            spark
                .sparkContext()
                .resourceProfileManager()
                .resourceProfileFromId(1)
                .executorResourcesJMap()
                .get("memoryOverhead")
                .amount())
        .isEqualTo(500);
    assertThat(seen)
        .containsExactly(
            "2 ranks of NCCL: 1 on 0 GPUs, 2 on 0 GPUs",
            "2 ranks of NCCL: 3 on 0 GPUs, 4 on 0 GPUs");
  }

  /** A default fit, and then three that each want the whole cluster. */
  private List<double[]> fitSideBySide() throws Exception {
    Dataset<Row> data = Stored.data(spark);
    List<double[]> fitted = new ArrayList<>(List.of(fit(data, 0)));
    ExecutorService threads = Executors.newCachedThreadPool();
    Callable<double[]> onAllSlots = () -> fit(data, SLOTS);
    for (Future<double[]> fit :
        threads.invokeAll(Collections.nCopies(3, onAllSlots), 3, TimeUnit.MINUTES)) {
      fitted.add(fit.get());
    }
    threads.shutdown();
    return fitted;
  }

  private static double[] fit(Dataset<Row> data, int workers) {
    return new LinearRegression().setNumWorkers(workers).fit(data).coefficients().toArray();
  }

  /** Behind a run that holds every slot, one gang is pending and another is queued. */
  private void cancelWaitingRuns() throws Exception {
    String files = folder;
    Worker<Object, Integer> holding =
        (comm, none) -> {
          Files.writeString(Path.of(files, "holding"), "");
          Eventually.holds(() -> assertThat(new File(files, "release")).exists());
          return 0;
        };
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<List<Integer>>> runs = new ArrayList<>();
    for (String group : List.of("running", "waiting", "waiting")) {
      runs.add(
          threads.submit(
              () -> {
                spark.sparkContext().setJobGroup(group, group, false);
                return Gradring.on(spark).workers(SLOTS).run(holding);
              }));
      Eventually.holds(
          () -> {
            assertThat(new File(files, "holding")).exists();
            assertThat(spark.sparkContext().statusTracker().getActiveJobIds()).hasSameSizeAs(runs);
          });
    }
    threads.shutdown();
    spark.sparkContext().cancelJobGroup("waiting");
    for (Future<?> waiting : runs.subList(1, 3)) {
      assertThatThrownBy(() -> waiting.get(30, TimeUnit.SECONDS)).hasMessageContaining("cancelled");
    }
    Files.createFile(Path.of(files, "release"));
    assertThat(runs.get(0).get(1, TimeUnit.MINUTES)).hasSize(SLOTS);
  }

  private void takeWhatComes() {
    Gradring.on(spark).workers(SLOTS).run((comm, none) -> 0);
    assertThat(
            Gradring.on(spark)
                .workers(2, 9)
                .set("spark.gradring.startTimeout", "8s")
                .run((comm, none) -> comm.size()))
        .containsExactly(4, 4, 4, 4);
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .workers(5)
                    .set("spark.gradring.startTimeout", "2s")
                    .run((comm, none) -> 0))
        .hasMessageContainingAll(
            "5 task slots at once", "gave it 4", "spark.gradring.startTimeout");
  }

  /** No peer notices its loss, and Spark's own retry must not stand in for it. */
  private void startALoneRankAgain() throws IOException {
    String died = Path.of(folder, "died").toString();
    try (Logs logs = new Logs()) {
      assertThat(
              Gradring.on(spark)
                  .workers(1)
                  .run(
                      (comm, none) -> {
                        if (new File(died).createNewFile()) {
                          Runtime.getRuntime().halt(1);
                        }
                        return TaskContext.get().attemptNumber();
                      }))
          .containsExactly(0);
      assertThat(logs.lines())
          .anyMatch(line -> line.contains("(1 of 2 retries): The run lost an executor"));
    }
  }

  /** The stage's empty tasks end at once, which makes Spark speculate on the ranks. */
  private void runEachRankOnce() {
    String files = folder;
    int before = speculated.get();
    List<Integer> ranks =
        Gradring.on(spark)
            .workers(2)
            .run(
                (comm, none) -> {
                  Files.createFile(Path.of(files, "ran-" + comm.rank()));
                  Thread.sleep(2500);
                  comm.barrier();
                  return comm.rank();
                });
    assertThat(ranks).containsExactly(0, 1);
    assertThat(speculated).hasValueGreaterThan(before);
    assertThatThrownBy(
            () ->
                Gradring.on(spark)
                    .workers(2)
                    .run(
                        (comm, none) -> {
                          Files.writeString(
                              Path.of(files, "failed-" + comm.rank()),
                              "once",
                              StandardOpenOption.CREATE,
                              StandardOpenOption.APPEND);
                          comm.barrier();
                          return 1 / comm.rank();
                        }))
        .hasMessageContainingAll("rank 0", "/ by zero");
    assertThat(Path.of(files, "failed-0")).hasContent("once");
  }
}
