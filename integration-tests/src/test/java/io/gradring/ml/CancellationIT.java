package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.testing.Eventually;
import io.gradring.testing.spark.Sessions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Four fits want all slots, so one runs and three wait. */
class CancellationIT {
  private static final int FITS = 4;

  /** The job's group, for each call of the loss. */
  private static final List<String> TRAINED = new CopyOnWriteArrayList<>();

  private static volatile CountDownLatch mayEnd;
  private static SparkSession spark;

  private final List<Thread> threads = new ArrayList<>();

  /** Spark's ways to cancel. */
  enum Way {
    GROUP,
    TAG,
    ALL
  }

  record Blocking() implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      TRAINED.add(TaskContext.get().getLocalProperty("spark.jobGroup.id"));
      try {
        mayEnd.await();
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @BeforeEach
  void block() {
    TRAINED.clear();
    mayEnd = new CountDownLatch(1);
  }

  @AfterEach
  void release() throws InterruptedException {
    mayEnd.countDown();
    for (Thread thread : threads) {
      thread.join();
    }
  }

  @ParameterizedTest
  @EnumSource
  void everyQueuedFitEnds(Way way) {
    List<FutureTask<?>> fits =
        IntStream.range(0, FITS).<FutureTask<?>>mapToObj(fit -> queue("mine")).toList();
    switch (way) {
      case GROUP -> spark.sparkContext().cancelJobGroup("mine");
      case TAG -> spark.sparkContext().cancelJobsWithTag("mine");
      case ALL -> spark.sparkContext().cancelAllJobs();
    }
    fits.forEach(CancellationIT::assertCancelled);
    assertThat(TRAINED).as("the ranks that trained").hasSize(2);
  }

  @Test
  void onlyTheCancelledGroupsFitsEnd() throws Exception {
    FutureTask<?> running = queue("other");
    FutureTask<?> cancelled = queue("mine");
    FutureTask<?> waiting = queue("other");
    spark.sparkContext().cancelJobGroup("mine");
    assertCancelled(cancelled);
    mayEnd.countDown();
    assertThat(List.of(running.get(), waiting.get()))
        .hasOnlyElementsOfType(CustomRegressionModel.class);
    Eventually.holds(
        () -> assertThat(spark.sparkContext().statusTracker().getActiveJobIds()).isEmpty());
  }

  @Test
  void queuedFitsStartInTheOrderTheyCame() throws Exception {
    List<FutureTask<?>> fits =
        IntStream.range(0, FITS).<FutureTask<?>>mapToObj(fit -> queue("fit" + fit)).toList();
    mayEnd.countDown();
    for (FutureTask<?> fit : fits) {
      fit.get();
    }
    assertThat(TRAINED.stream().distinct()).containsExactly("fit0", "fit1", "fit2", "fit3");
  }

  private FutureTask<?> queue(String group) {
    FutureTask<?> fit =
        new FutureTask<>(
            () -> {
              spark.sparkContext().setJobGroup(group, group, false);
              spark.sparkContext().addJobTag(group);
              return new CustomRegression()
                  .setLoss(new Blocking())
                  .setNumWorkers(2)
                  .fit(Data.frame(spark, Fits.rows(20, 1), 2));
            });
    Thread thread = new Thread(fit);
    threads.add(thread);
    thread.start();
    Eventually.holds(
        () -> {
          assertThat(TRAINED).hasSize(2);
          assertThat(thread.getState()).isEqualTo(Thread.State.TIMED_WAITING);
        });
    return fit;
  }

  private static void assertCancelled(FutureTask<?> fit) {
    assertThatThrownBy(() -> fit.get(20, TimeUnit.SECONDS))
        .isInstanceOf(ExecutionException.class)
        .hasMessageContaining("cancelled");
  }
}
