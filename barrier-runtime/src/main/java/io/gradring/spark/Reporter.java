package io.gradring.spark;

import io.gradring.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Sends a rank's reports a few times a second from a thread of its own, so they cost it nothing.
 */
final class Reporter implements AutoCloseable {
  private static final long INTERVAL_MILLIS = 250;
  private static final int MOST_AT_ONCE = 16;

  private final Consumer<Progress[]> sender;
  private final ScheduledExecutorService timer;
  private final List<Progress> unsent = new ArrayList<>();

  Reporter(int rank, Consumer<Progress[]> sender) {
    this.sender = sender;
    this.timer =
        Executors.newSingleThreadScheduledExecutor(
            work -> {
              Thread thread = new Thread(work, "gradring-reports-rank-" + rank);
              thread.setDaemon(true);
              return thread;
            });
    var unused =
        timer.scheduleWithFixedDelay(
            this::flush, INTERVAL_MILLIS, INTERVAL_MILLIS, TimeUnit.MILLISECONDS);
  }

  /** Past the limit, each report replaces the one before, so the newest always arrives. */
  void add(Progress progress) {
    synchronized (unsent) {
      if (unsent.size() == MOST_AT_ONCE) {
        unsent.remove(MOST_AT_ONCE - 1);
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
    if (reports.length > 0) {
      sender.accept(reports);
    }
  }

  @Override
  public void close() {
    timer.shutdown();
  }
}
