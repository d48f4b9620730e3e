package io.gradring.spark.rpc;

import io.gradring.Progress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Sends a rank's reports and counts at intervals, from a thread of its own. */
final class ProgressReporter implements AutoCloseable {
  private static final long LEAST_INTERVAL_MILLIS = 500;

  /** With many ranks the intervals grow, so that the driver gets at most 200 messages a second. */
  private static final long MILLIS_PER_RANK = 5;

  private static final int MOST_AT_ONCE = 16;

  private final Consumer<Progress[]> sender;
  private final ScheduledExecutorService timer;
  private final List<Progress> unsent = new ArrayList<>();

  ProgressReporter(int rank, int ranks, Consumer<Progress[]> sender) {
    this.sender = sender;
    this.timer =
        Executors.newSingleThreadScheduledExecutor(
            work -> {
              Thread thread = new Thread(work, "gradring-reports-rank-" + rank);
              thread.setDaemon(true);
              return thread;
            });
    long interval = Math.max(LEAST_INTERVAL_MILLIS, rank == 0 ? 0 : MILLIS_PER_RANK * ranks);
    var unused =
        timer.scheduleWithFixedDelay(this::flush, interval, interval, TimeUnit.MILLISECONDS);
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
    sender.accept(reports);
  }

  @Override
  public void close() {
    timer.shutdown();
  }
}
