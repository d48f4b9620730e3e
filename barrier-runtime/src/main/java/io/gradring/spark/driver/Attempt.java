package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.DriverEndpoint;
import io.gradring.spark.rpc.DriverService;
import io.gradring.spark.rpc.GangAssembly;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.rpc.ReportIntervals;
import io.gradring.spark.rpc.Scheduling;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import org.apache.commons.lang3.ObjectUtils;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.SparkJobInfo;
import org.apache.spark.SparkStageInfo;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.JavaSparkStatusTracker;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One job of ranks, watched from the driver until it ends or gives a reason to end it. */
final class Attempt<R extends @Nullable Object> {
  private static final Logger LOG = LoggerFactory.getLogger(Run.LOGGER);
  private static final String INTERRUPT_ON_CANCEL = "spark.job.interruptOnCancel";
  private static final long POLL_MILLIS = 50;

  /**
   * How long to wait for the root cause, such as a lost executor, after a rank reports only that a
   * peer failed.
   */
  private static final Duration ROOT_CAUSE_WAIT = Duration.ofMillis(1500);

  /** Covers the time between two reports, and lets a peer that waits name its call first. */
  private static final Duration REPORT_GRACE = Duration.ofSeconds(10);

  private static final Duration RESULT_WAIT = Duration.ofSeconds(30);
  private static final int MOST_FAILURE_TEXT = 12_000;

  private final SparkContext context;
  private final AttemptSpec spec;
  private final Room room;
  private final Timeout startTimeout;
  private final Duration warnAfter;
  private final FailureTracker failures;
  private final GangAssembly gang;

  private final StartWatch start;
  private Duration nextWarning;

  /** {@code patience} is how long a gang waits for one more task, if it could do without. */
  Attempt(SparkContext context, AttemptSpec spec, Room room, Duration patience) {
    this.context = context;
    this.spec = spec;
    this.room = room;
    this.startTimeout = spec.settings().get(Settings.START_TIMEOUT);
    this.warnAfter = spec.settings().get(Settings.WARN_AFTER).duration();
    this.nextWarning = warnAfter;
    this.failures = new FailureTracker(spec.workers(), ReportIntervals.of(spec).stallExpiry());
    this.gang = new GangAssembly(spec.workers());

    this.start =
        spec.scheduling() == Scheduling.BARRIER
            ? new BarrierStart(spec, room, failures)
            : new GangStart(spec, room, gang, failures, patience);
  }

  /** {@code listener} hears the ranks on a thread of Spark's; the other two run on this one. */
  List<R> run(
      RDD<R> ranks,
      DriverService service,
      Consumer<Messages.FromRank> listener,
      Runnable onSubmitted,
      Runnable whileWaiting)
      throws Restart {
    RpcEnv rpc = context.env().rpcEnv();
    RpcEndpointRef endpoint =
        rpc.setupEndpoint(
            spec.endpoint(),
            new DriverEndpoint(
                    context, spec, gang, this::leavingExecutors, listener.andThen(failures::record))
                .serving(service));
    Optional<RankEndListener> rankEnds =
        spec.scheduling() == Scheduling.BARRIER
            ? Optional.empty()
            : Optional.of(RankEndListener.of(context));
    rankEnds.ifPresent(ends -> ends.watch(gang));
    try {
      JavaFutureAction<List<R>> job = submit(ranks);
      try {
        onSubmitted.run();
        return await(job, whileWaiting);
      } finally {
        job.cancel(true);
      }
    } finally {
      rankEnds.ifPresent(ends -> ends.forget(gang));
      rpc.stop(endpoint);
    }
  }

  /** The tasks that a probe had at once. */
  int slotsFound() {
    return gang.arrived();
  }

  /** A cancelled job must also interrupt workers that sleep or block in their own code. */
  private JavaFutureAction<List<R>> submit(RDD<R> ranks) {
    if (room.slots().profile().isOwn()) {
      ranks.withResources(room.slots().profile().resources());
    }
    String previous = context.getLocalProperty(INTERRUPT_ON_CANCEL);
    context.setLocalProperty(INTERRUPT_ON_CANCEL, "true");
    try {
      return ranks.toJavaRDD().collectAsync();
    } finally {
      context.setLocalProperty(INTERRUPT_ON_CANCEL, previous);
    }
  }

  private List<R> await(JavaFutureAction<List<R>> job, Runnable whileWaiting) throws Restart {
    while (true) {
      try {
        return job.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException stillRunning) {
        Optional<String> ended = gang.failure().or(() -> lossBeforeClaim(job));
        failOnReportedCause();
        if (ended.isPresent() && !job.isDone()) {
          throw explain(new SparkException(ended.get()));
        }
        failOnUnexplainedFailure();
        failIfAnExecutorIsGone();
        start.check(() -> submittedStage(job));
        moveIfSaved();
        failIfAnExecutorIsFrozen();
        failIfResultsAreLost();
        warnOfStall();
        whileWaiting.run();
      } catch (ExecutionException e) {
        failOnReportedCause();
        throw explain(Objects.requireNonNullElse(e.getCause(), e));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new GradringException("The run was interrupted, and its job is cancelled", e);
      }
    }
  }

  private Optional<String> lossBeforeClaim(JavaFutureAction<List<R>> job) {
    return gang.hasLosses()
        ? submittedStage(job).flatMap(stage -> gang.lossBeforeClaim(stage.stageId()))
        : Optional.empty();
  }

  private void failOnReportedCause() {
    Optional<FailureTracker.Report> report = failures.cause();
    if (report.isPresent()) {
      Messages.Failed failure = report.get().failure();
      String detail =
          failure.kind() == RankFailure.Kind.TIMEOUT
              ? ". " + failures.describeWaits()
              : " (" + failures.name(report.get().rank()) + ")";
      // A Python traceback may follow the first line.
      String first = StringUtils.substringBefore(failure.message(), '\n');
      throw new GradringException(
          first + detail + failure.message().substring(first.length()),
          failure.trace().toThrowable());
    }
  }

  private void failOnUnexplainedFailure() throws Restart {
    Optional<FailureTracker.Report> secondary = failures.firstSecondary();
    if (secondary.isPresent()
        && System.nanoTime() - secondary.get().heardAt() > ROOT_CAUSE_WAIT.toNanos()) {
      throw Restart.afterLoss(
          secondary.get().failure().message(), secondary.get().failure().trace().toThrowable());
    }
  }

  /** Spark gives a rank's failure only as text. */
  private GradringException explain(Throwable failure) throws Restart {
    String text = String.valueOf(failure.getMessage());
    for (String loss : List.of("ExecutorLostFailure", "FetchFailed")) {
      if (text.contains(loss)) {
        throw Restart.afterLoss(
            "The run lost an executor: "
                + text.substring(text.indexOf(loss)).lines().findFirst().orElse(loss),
            failure);
      }
    }
    // A Python traceback has its type and message last, before the JVM's stack.
    String cause = StringUtils.substringBefore(text, "\n\tat ").strip();
    return new GradringException(
        "The run's job ended: " + StringUtils.abbreviateMiddle(cause, "\n...\n", MOST_FAILURE_TEXT),
        failure);
  }

  /** Under load Spark drops the events that tell of it, and a lone rank has no peer to notice. */
  private void failIfAnExecutorIsGone() throws Restart {
    if (gang.hasCopies()
        && failures.waitForResults().isZero()
        && context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster) {
      var alive = cluster.getExecutorsWithRegistrationTs();
      for (String executor : failures.executors()) {
        if (!alive.contains(executor)) {
          throw Restart.afterLoss("The run lost an executor: " + executor + " is gone", null);
        }
      }
    }
  }

  /**
   * Without retries, or without room elsewhere, the ranks stay for as long as the executor does.
   */
  private void moveIfSaved() throws Restart {
    if (failures.mayMove()
        && spec.settings().get(Settings.RETRIES) > 0
        && room.slots().count() >= room.least()) {
      throw Restart.afterNotice();
    }
  }

  private int leavingExecutors() {
    return context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster
        ? (int) failures.executors().stream().filter(id -> !cluster.isExecutorActive(id)).count()
        : 0;
  }

  private Optional<SparkStageInfo> submittedStage(JavaFutureAction<List<R>> job) {
    JavaSparkStatusTracker tracker = JavaSparkContext.fromSparkContext(context).statusTracker();
    SparkJobInfo info = tracker.getJobInfo(job.jobIds().get(0));
    SparkStageInfo last =
        info == null ? null : tracker.getStageInfo(Arrays.stream(info.stageIds()).max().orElse(-1));
    return Optional.ofNullable(last).filter(stage -> stage.submissionTime() > 0);
  }

  /** No peer notices if all ranks are frozen, or the others are in their own code. */
  private void failIfAnExecutorIsFrozen() {
    Timeout limit = spec.settings().get(Settings.TIMEOUT);
    Optional<String> silent = failures.silentFor(limit.duration().plus(REPORT_GRACE));
    if (silent.isPresent()) {
      throw new GradringException(
          "The run "
              + limit.expired("any word from the executor of " + silent.get())
              + ". That executor is frozen or cut off");
    }
  }

  /**
   * If an executor freezes now, or the thread that reads a task's result runs out of memory, Spark
   * does not end the job.
   */
  private void failIfResultsAreLost() {
    Timeout timeout = spec.settings().get(Settings.TIMEOUT);
    // A deadline that suits quick collectives may be too short for a large result.
    Timeout limit =
        timeout.duration().compareTo(ObjectUtils.min(RESULT_WAIT, startTimeout.duration())) < 0
            ? startTimeout
            : timeout;
    if (failures.waitForResults().compareTo(limit.duration()) > 0) {
      throw new GradringException(
          "Every worker has returned, but the run "
              + limit.expired("Spark to deliver their results")
              + ". If the driver's log shows an OutOfMemoryError, raise spark.driver.memory");
    }
  }

  private void warnOfStall() {
    Duration waited = failures.longestWait();
    if (waited.compareTo(nextWarning) >= 0) {
      LOG.warn(
          "A run has been stalled for {}. {}", Timeout.format(waited), failures.describeWaits());
      nextWarning = waited.plus(warnAfter);
    } else if (waited.compareTo(warnAfter) < 0) {
      nextWarning = warnAfter;
    }
  }
}
