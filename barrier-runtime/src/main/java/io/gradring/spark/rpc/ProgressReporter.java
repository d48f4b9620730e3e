package io.gradring.spark.rpc;

import io.gradring.Progress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Sends a rank's reports and counts at intervals, from a thread that the JVM's ranks share. */
final class ProgressReporter implements AutoCloseable {
  private static final int MAX_AT_ONCE = 16;
  private static final ScheduledExecutorService TIMER = newTimer();

  private final Consumer<Progress[]> sender;
  private final ScheduledFuture<?> schedule;
  private final List<Progress> unsent = new ArrayList<>();

  /** {@code sender} must not block. */
  ProgressReporter(Duration interval, Consumer<Progress[]> sender) {
    this.sender = sender;
    this.schedule =
        TIMER.scheduleWithFixedDelay(
            this::flush, interval.toMillis(), interval.toMillis(), TimeUnit.MILLISECONDS);
  }

  /** Past the limit, each report replaces the one before, so the newest always arrives. */
  void add(Progress progress) {
    synchronized (unsent) {
      if (unsent.size() == MAX_AT_ONCE) {
        unsent.remove(MAX_AT_ONCE - 1);
      }
      unsent.add(progress);
    }
  }

  synchronized void flush() {
    Progress[] reports;
    synchronized (unsent) {
      reports = unsent.toArray(Progress[]::new);
      unsent.clear();
    }
    sender.accept(reports);
  }

  @Override
  public void close() {
    schedule.cancel(false);
  }

  /** The timer's thread ends soon after the last rank. */
  private static ScheduledExecutorService newTimer() {
    ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(
            1,
            work -> {
              Thread thread = new Thread(work, "gradring-reports");
              thread.setDaemon(true);
              return thread;
            });
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(50, TimeUnit.MILLISECONDS);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
