package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.driver.StartProgress.Phase;
import io.gradring.spark.driver.StartProgress.Status;
import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.DriverEndpoint;
import io.gradring.spark.rpc.DriverService;
import io.gradring.spark.rpc.GangAssembly;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.rpc.ReportIntervals;
import io.gradring.spark.rpc.Scheduling;
import io.gradring.spark.slots.RunQueue;
import io.gradring.spark.slots.TaskSlots;
import java.time.Duration;
import java.util.Arrays;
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
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One job of ranks. The driver polls it, and does what the {@link AttemptRules} decide. */
final class Attempt<R extends @Nullable Object> {
  private static final Logger LOG = LoggerFactory.getLogger(Run.LOGGER);
  private static final String INTERRUPT_ON_CANCEL = "spark.job.interruptOnCancel";
  private static final long POLL_MILLIS = 50;

  private final SparkContext context;
  private final AttemptSpec spec;
  private final Reservation reservation;
  private final AttemptRules rules;
  private final Duration warnAfter;
  private final FailureTracker failures;
  private final GangAssembly gang;
  private final Runnable executorWatch;
  private final long began = System.nanoTime();
  private StartProgress start = StartProgress.beginningAt(began);
  private long lastRenewal = began;
  private Duration nextWarning;

  /** {@code patience} is how long a gang waits for one more task, if it could do without. */
  Attempt(SparkContext context, AttemptSpec spec, Reservation reservation, Duration patience) {
    this.context = context;
    this.spec = spec;
    this.reservation = reservation;
    this.rules =
        new AttemptRules(
            spec.settings(),
            spec.scheduling(),
            spec.workers(),
            reservation.minWorkers(),
            patience,
            reservation.slots().profile().hasOwnExecutors());
    this.warnAfter = spec.settings().get(Settings.WARN_AFTER).duration();
    this.nextWarning = warnAfter;
    this.failures =
        new FailureTracker(spec.workers(), ReportIntervals.of(spec).stallExpiry(), began);
    this.gang = new GangAssembly(spec.workers());
    this.executorWatch = reservation.slots().executorWatch();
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
                context,
                spec,
                gang,
                service,
                this::leavingExecutors,
                listener.andThen(message -> failures.record(System.nanoTime(), message))));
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
    if (reservation.slots().profile().isOwn()) {
      ranks.withResources(reservation.slots().profile().resources());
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
        poll(job);
        whileWaiting.run();
      } catch (ExecutionException e) {
        Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
        follow(AttemptRules.afterJobFailure(System.nanoTime(), failures, cause));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new GradringException("The run was interrupted, and its job is cancelled", e);
      }
    }
  }

  private void poll(JavaFutureAction<List<R>> job) throws Restart {
    long now = System.nanoTime();
    failures.onPoll(now);
    Status status =
        spec.scheduling() == Scheduling.BARRIER ? barrierStatus(job) : gangStatus(now, job);
    start = start.next(began, now, status);
    if (status.phase() == Phase.STARTED && spec.scheduling() != Scheduling.PROBE) {
      reservation.place().markRunning();
    }
    TaskSlots slots = reservation.slots();
    Optional<String> taskFailure =
        gang.failure().or(() -> lossBeforeClaim(job)).filter(any -> !job.isDone());
    Optional<AttemptRules.Decision> decision =
        rules.decide(
            now,
            new AttemptRules.State(
                failures, start, taskFailure, goneExecutor(), slots::count, slots::free));
    if (decision.isPresent()) {
      follow(decision.get());
    }
    warnOfStall(now);
  }

  private void follow(AttemptRules.Decision decision) throws Restart {
    if (decision instanceof AttemptRules.Fail fail) {
      throw fail.failure();
    } else if (decision instanceof AttemptRules.Retry retry) {
      throw retry.restart();
    }
    gang.release();
  }

  private Status barrierStatus(JavaFutureAction<List<R>> job) {
    if (!failures.isEmpty()) {
      return Status.of(Phase.STARTED);
    }
    Optional<SparkStageInfo> stage = submittedStage(job);
    if (stage.isEmpty() && reservation.slots().count() >= spec.workers()) {
      return Status.of(Phase.MAKING_INPUT);
    }
    return Status.of(
        stage.filter(info -> info.numActiveTasks() > 0).isPresent()
            ? Phase.LAUNCHED
            : Phase.WAITING);
  }

  private Status gangStatus(long now, JavaFutureAction<List<R>> job) {
    Duration timeout = spec.settings().get(Settings.START_TIMEOUT).duration();
    if (Duration.ofNanos(now - lastRenewal).compareTo(timeout.dividedBy(4)) > 0) {
      lastRenewal = now;
      gang.renew();
    }
    if (gang.isReleased()) {
      return Status.of(Phase.STARTED);
    }
    int arrived = gang.arrived();
    boolean makingInput = arrived == 0 && submittedStage(job).isEmpty();
    if (makingInput) {
      executorWatch.run();
    }
    RunQueue.Place place = reservation.place();
    return new Status(
        makingInput ? Phase.MAKING_INPUT : Phase.WAITING,
        arrived,
        place.othersRunning(),
        place.othersStarting());
  }

  private Optional<String> lossBeforeClaim(JavaFutureAction<List<R>> job) {
    return gang.hasLosses()
        ? submittedStage(job).flatMap(stage -> gang.lossBeforeClaim(stage.stageId()))
        : Optional.empty();
  }

  /**
   * Under load Spark drops the events that tell of a loss, and a lone rank has no peer to notice.
   */
  private Optional<String> goneExecutor() {
    if (gang.hasCopies()
        && context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend cluster) {
      var alive = cluster.getExecutorsWithRegistrationTs();
      return failures.executors().stream().filter(id -> !alive.contains(id)).findFirst();
    }
    return Optional.empty();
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

  private void warnOfStall(long now) {
    Duration waited = failures.longestWait(now);
    if (waited.compareTo(nextWarning) >= 0) {
      LOG.warn(
          "A run has been stalled for {}. {}", Timeout.format(waited), failures.describeWaits(now));
      nextWarning = waited.plus(warnAfter);
    } else if (waited.compareTo(warnAfter) < 0) {
      nextWarning = warnAfter;
    }
  }
}
