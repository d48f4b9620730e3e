package io.gradring.spark;

import io.gradring.GradringException;
import io.gradring.core.Limit;
import io.gradring.core.RankFailure;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkJobInfo;
import org.apache.spark.SparkStageInfo;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.JavaSparkStatusTracker;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One barrier job, watched from the driver until it ends or gives a reason to end it. */
final class Attempt<R extends @Nullable Object> {
  private static final Logger LOG = LoggerFactory.getLogger(Gradring.class);
  private static final String INTERRUPT_ON_CANCEL = "spark.job.interruptOnCancel";
  private static final long POLL_MILLIS = 50;

  /** How long an echo waits for its cause, such as Spark's word that an executor is gone. */
  private static final Duration ECHO_GRACE = Duration.ofMillis(1500);

  /** The attempt failed for a reason that another attempt may not meet. */
  static final class RankLost extends Exception {
    private static final long serialVersionUID = 1;

    RankLost(String message, Throwable cause) {
      super(message, cause);
    }
  }

  private final SparkContext context;
  private final Plan plan;
  private final Slots slots;
  private final Consumer<Messages.FromRank> listener;
  private final Runnable meanwhile;
  private final Limit startLimit;
  private final Duration warnAfter;
  private final Roster roster;
  private Duration nextWarning;
  private long unstartedSince = System.nanoTime();

  Attempt(
      SparkContext context,
      Plan plan,
      Slots slots,
      Consumer<Messages.FromRank> listener,
      Runnable meanwhile) {
    this.meanwhile = meanwhile;
    this.context = context;
    this.plan = plan;
    this.slots = slots;
    this.listener = listener;
    this.startLimit = plan.settings().get(Settings.START_TIMEOUT);
    this.warnAfter = plan.settings().get(Settings.WARN_AFTER).duration();
    this.nextWarning = warnAfter;
    this.roster =
        new Roster(
            plan.workers(),
            Collections.min(
                List.of(startLimit.duration(), plan.settings().get(Settings.TIMEOUT).duration())));
  }

  List<R> run(RDD<R> ranks) throws RankLost {
    RpcEnv rpc = context.env().rpcEnv();
    RpcEndpointRef endpoint =
        rpc.setupEndpoint(
            plan.endpoint(), new Coordinator(context, plan, listener.andThen(roster::record)));
    try {
      JavaFutureAction<List<R>> job = submit(ranks);
      try {
        return await(job);
      } finally {
        job.cancel(true);
      }
    } finally {
      rpc.stop(endpoint);
    }
  }

  /** A cancelled job must also interrupt workers that sleep or block in their own code. */
  private JavaFutureAction<List<R>> submit(RDD<R> ranks) {
    slots.ownProfile().ifPresent(ranks::withResources);
    String previous = context.getLocalProperty(INTERRUPT_ON_CANCEL);
    context.setLocalProperty(INTERRUPT_ON_CANCEL, "true");
    try {
      return ranks.toJavaRDD().collectAsync();
    } finally {
      context.setLocalProperty(INTERRUPT_ON_CANCEL, previous);
    }
  }

  private List<R> await(JavaFutureAction<List<R>> job) throws RankLost {
    while (true) {
      try {
        return job.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException stillRunning) {
        failOnReportedCause();
        failOnLoneEcho();
        failIfNeverScheduled(job);
        warnOfStall();
        meanwhile.run();
      } catch (ExecutionException e) {
        failOnReportedCause();
        throw explain(Objects.requireNonNullElse(e.getCause(), e));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new GradringException("The run was interrupted, and its job is cancelled", e);
      }
    }
  }

  private void failOnReportedCause() {
    Optional<Roster.Report> report = roster.cause();
    if (report.isPresent()) {
      Messages.Failed failure = report.get().failure();
      String detail =
          failure.kind() == RankFailure.Kind.TIMEOUT
              ? ". " + roster.describeWaits()
              : " (" + roster.name(report.get().rank()) + ")";
      throw new GradringException(failure.message() + detail, failure.trace().toThrowable());
    }
  }

  private void failOnLoneEcho() throws RankLost {
    Optional<Roster.Report> echo = roster.firstEcho();
    if (echo.isPresent() && System.nanoTime() - echo.get().heardAt() > ECHO_GRACE.toNanos()) {
      throw new RankLost(
          echo.get().failure().message(), echo.get().failure().trace().toThrowable());
    }
  }

  /** Spark gives a barrier job's failure only as text. */
  private GradringException explain(Throwable failure) throws RankLost {
    String text = String.valueOf(failure.getMessage());
    for (String loss : List.of("ExecutorLostFailure", "FetchFailed")) {
      if (text.contains(loss)) {
        throw new RankLost(
            "The run lost an executor: "
                + text.substring(text.indexOf(loss)).lines().findFirst().orElse(loss),
            failure);
      }
    }
    return new GradringException(
        "The run's job ended: " + text.lines().limit(2).reduce("", (a, b) -> a + " " + b).strip(),
        failure);
  }

  /**
   * The clock stands still while the stages that make the input run. Once a rank joins, it keeps
   * time.
   */
  private void failIfNeverScheduled(JavaFutureAction<List<R>> job) {
    if (!roster.isEmpty() || (slots.count() >= plan.workers() && !isSubmitted(job))) {
      unstartedSince = System.nanoTime();
    } else if (Duration.ofNanos(System.nanoTime() - unstartedSince).compareTo(startLimit.duration())
        > 0) {
      throw new GradringException(
          "The run "
              + startLimit.expired(
                  plan.workers()
                      + " task slots to be free at once; the cluster has "
                      + slots.count()
                      + ", which other jobs may be using"));
    }
  }

  private boolean isSubmitted(JavaFutureAction<List<R>> job) {
    JavaSparkStatusTracker tracker = JavaSparkContext.fromSparkContext(context).statusTracker();
    SparkJobInfo info = tracker.getJobInfo(job.jobIds().get(0));
    SparkStageInfo last =
        info == null ? null : tracker.getStageInfo(Arrays.stream(info.stageIds()).max().orElse(-1));
    return last != null && last.submissionTime() > 0;
  }

  private void warnOfStall() {
    Duration waited = roster.longestWait();
    if (waited.compareTo(nextWarning) >= 0) {
      LOG.warn("A run has been stalled for {}. {}", Limit.format(waited), roster.describeWaits());
      nextWarning = waited.plus(warnAfter);
    } else if (waited.compareTo(warnAfter) < 0) {
      nextWarning = warnAfter;
    }
  }
}
