package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.failure.RankFailure;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.driver.StartProgress.Phase;
import io.gradring.spark.driver.StartProgress.Status;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.rpc.Scheduling;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.IntSupplier;
import org.apache.commons.lang3.ObjectUtils;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkException;

/**
 * Decides what becomes of an attempt, from the time and its state alone. It reads no clock and asks
 * Spark nothing.
 *
 * @param minWorkers the fewest that another attempt may have
 * @param patience how long a gang waits for one more task, if it could do without
 * @param ownExecutors whether the ranks need executors beside the application's others
 */
record AttemptRules(
    Settings settings,
    Scheduling scheduling,
    int workers,
    int minWorkers,
    Duration patience,
    boolean ownExecutors) {
  /** How long the root cause, such as a lost executor, may follow a report that a peer failed. */
  private static final Duration ROOT_CAUSE_WAIT = Duration.ofMillis(1500);

  /** Covers the time between two reports, and lets a peer that waits name its call first. */
  private static final Duration REPORT_GRACE = Duration.ofSeconds(10);

  private static final Duration RESULT_WAIT = Duration.ofSeconds(30);
  private static final Duration BARRIER_PATIENCE = Duration.ofSeconds(1);
  private static final int MAX_FAILURE_TEXT = 12_000;

  /**
   * The slots are counted only if a rule needs them, as that asks Spark's scheduler.
   *
   * @param taskFailure why a gang's task failed, in Spark's words, while the job goes on
   * @param goneExecutor one that has a rank and has left the cluster
   */
  record State(
      FailureTracker reports,
      StartProgress start,
      Optional<String> taskFailure,
      Optional<String> goneExecutor,
      IntSupplier slots,
      IntSupplier freeSlots) {}

  sealed interface Decision {}

  record Fail(GradringException failure) implements Decision {}

  record Retry(Restart restart) implements Decision {}

  /** A probe goes on with the tasks that it has. */
  record Release() implements Decision {}

  /** Empty if the attempt goes on as it is. The rules that can name a cause best come first. */
  Optional<Decision> decide(long now, State state) {
    FailureTracker reports = state.reports;
    return reportedCause(now, reports)
        .or(() -> state.taskFailure.map(text -> explain(new SparkException(text))))
        .or(() -> unexplainedFailure(now, reports))
        .or(
            () ->
                state
                    .goneExecutor
                    .filter(any -> reports.returnedAt().isEmpty())
                    .map(
                        id ->
                            new Retry(
                                Restart.afterLoss(
                                    "The run lost an executor: " + id + " is gone", null))))
        .or(() -> lateStart(now, state))
        .or(() -> moveAfterNotice(state))
        .or(() -> frozenExecutor(now, reports))
        .or(() -> lostResults(now, reports));
  }

  /** Decides on a job that Spark has ended with this failure. */
  static Decision afterJobFailure(long now, FailureTracker reports, Throwable failure) {
    return reportedCause(now, reports).orElseGet(() -> explain(failure));
  }

  private static Optional<Decision> reportedCause(long now, FailureTracker reports) {
    return reports
        .cause()
        .<Decision>map(
            report -> {
              Messages.Failed failure = report.failure();
              String detail =
                  failure.kind() == RankFailure.Kind.TIMEOUT
                      ? ". " + reports.describeWaits(now)
                      : " (" + reports.name(report.rank()) + ")";
              // A Python traceback may follow the first line.
              String first = StringUtils.substringBefore(failure.message(), '\n');
              Throwable trace = failure.trace().toThrowable();
              return failure.kind() == RankFailure.Kind.KILLED
                  ? new Retry(Restart.afterLoss(first + detail, trace))
                  : new Fail(
                      new GradringException(
                          first + detail + failure.message().substring(first.length()), trace));
            });
  }

  private static Optional<Decision> unexplainedFailure(long now, FailureTracker reports) {
    return reports
        .firstSecondary()
        .filter(report -> exceeds(now - report.heardAt(), ROOT_CAUSE_WAIT))
        .map(FailureTracker.Report::failure)
        .map(
            failure ->
                new Retry(Restart.afterLoss(failure.message(), failure.trace().toThrowable())));
  }

  /** Spark gives a rank's failure only as text. */
  private static Decision explain(Throwable failure) {
    String text = String.valueOf(failure.getMessage());
    for (String loss : List.of("ExecutorLostFailure", "FetchFailed")) {
      if (text.contains(loss)) {
        String line = text.substring(text.indexOf(loss)).lines().findFirst().orElse(loss);
        return new Retry(Restart.afterLoss("The run lost an executor: " + line, failure));
      }
    }
    // A Python traceback has its type and message last, before the JVM's stack.
    String cause = StringUtils.substringBefore(text, "\n\tat ").strip();
    return new Fail(
        new GradringException(
            "The run's job ended: "
                + StringUtils.abbreviateMiddle(cause, "\n...\n", MAX_FAILURE_TEXT),
            failure));
  }

  /** Fewer workers need the input made again, so it is worth waiting as long as that took. */
  private Optional<Decision> lateStart(long now, State state) {
    StartProgress start = state.start;
    Status status = start.status();
    Timeout timeout = settings.get(Settings.START_TIMEOUT);
    long waited = now - start.waitingSince();
    boolean expired = exceeds(waited, timeout.duration());
    if (status.phase() == Phase.STARTED) {
      return Optional.empty();
    } else if (scheduling != Scheduling.BARRIER) {
      long idle = now - start.lastArrival();
      return expired
              || (status.arrived() > 0 && exceeds(idle, patience) && idle > start.inputNanos())
          ? stalledGang(now, state, expired)
          : Optional.empty();
    }
    if (status.phase() == Phase.WAITING
        && exceeds(waited, BARRIER_PATIENCE)
        && waited > start.inputNanos()) {
      int free = state.freeSlots.getAsInt();
      if (free >= minWorkers && free < workers) {
        return retryWithin(free, "Only " + free + " task slots are free");
      }
    }
    return expired
        ? Optional.of(new Fail(Admission.slotsStayBusy(timeout, workers, state.slots.getAsInt())))
        : Optional.empty();
  }

  private Optional<Decision> stalledGang(long now, State state, boolean expired) {
    int arrived = state.start.status().arrived();
    if (arrived >= minWorkers) {
      return scheduling == Scheduling.PROBE
          ? Optional.of(new Release())
          : retryWithin(arrived, "Only " + arrived + " task slots have come");
    } else if (state.start.status().othersStarting() > 0) {
      return retryWithin(workers, "It gives way to another run that also waits for task slots");
    } else if (!expired) {
      return Optional.empty();
    }
    String wanted = minWorkers + " task slots at once; dynamic allocation gave it " + arrived;
    return fail(
        "The run "
            + settings.get(Settings.START_TIMEOUT).expired(wanted)
            + ". "
            + state.reports.describeWaits(now)
            + (ownExecutors
                ? ". The cluster needs room for its GPU executors beside the application's others"
                : ""));
  }

  /** Without retries, or without room elsewhere, the ranks stay as long as the executor does. */
  private Optional<Decision> moveAfterNotice(State state) {
    return state.reports.mayMove()
            && settings.get(Settings.RETRIES) > 0
            && state.slots.getAsInt() >= minWorkers
        ? Optional.of(new Retry(Restart.afterNotice()))
        : Optional.empty();
  }

  /** No peer notices if all ranks are frozen, or the others are in their own code. */
  private Optional<Decision> frozenExecutor(long now, FailureTracker reports) {
    Timeout limit = settings.get(Settings.TIMEOUT);
    return reports
        .silentFor(now, limit.duration().plus(REPORT_GRACE))
        .map(ranks -> limit.expired("any word from the executor of " + ranks))
        .flatMap(text -> fail("The run " + text + ". That executor is frozen or cut off"));
  }

  /**
   * If an executor freezes after its worker has returned, or the thread that reads a task's result
   * runs out of memory, Spark does not end the job.
   */
  private Optional<Decision> lostResults(long now, FailureTracker reports) {
    Timeout timeout = settings.get(Settings.TIMEOUT);
    Timeout start = settings.get(Settings.START_TIMEOUT);
    // A deadline that suits quick collectives may be too short for a large result.
    Timeout limit =
        timeout.duration().compareTo(ObjectUtils.min(RESULT_WAIT, start.duration())) < 0
            ? start
            : timeout;
    return exceeds(now - reports.returnedAt().orElse(now), limit.duration())
        ? fail(
            "Every worker has returned, but the run "
                + limit.expired("Spark to deliver their results")
                + ". If the driver's log shows an OutOfMemoryError, raise spark.driver.memory")
        : Optional.empty();
  }

  private static boolean exceeds(long nanos, Duration limit) {
    return Duration.ofNanos(nanos).compareTo(limit) > 0;
  }

  private static Optional<Decision> fail(String message) {
    return Optional.of(new Fail(new GradringException(message)));
  }

  private static Optional<Decision> retryWithin(int slots, String message) {
    return Optional.of(new Retry(Restart.within(slots, message)));
  }
}
