package io.gradring.spark.driver;

import io.gradring.GradringException;
import io.gradring.Progress;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.rpc.Messages;
import io.gradring.spark.ui.ProgressDisplay;
import io.gradring.spark.ui.RunDescription;
import io.gradring.spark.ui.RunMonitor;
import io.gradring.spark.ui.RunState;
import io.gradring.spark.ui.Timeline;
import java.io.IOException;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Passes the reports of one run's ranks to the UI, the timeline and listeners. Whatever may be slow
 * happens on the run's own thread, so that it cannot hold up Spark's RPC.
 */
public final class RunEventDispatcher {
  private static final List<RunObserver> OBSERVERS = new CopyOnWriteArrayList<>();

  private static final Logger LOG = LoggerFactory.getLogger(Run.LOGGER);

  private final Settings settings;
  private final RunDescription run;
  private final RunState state;
  private final ProgressDisplay display;
  private final Queue<Runnable> pending;
  private final AtomicBoolean warnedOfGpus = new AtomicBoolean();
  private volatile int workers;
  private @Nullable Timeline timeline;

  RunEventDispatcher(SparkContext context, Settings settings, RunDescription run) {
    this.settings = settings;
    this.run = run;
    this.state = RunMonitor.of(context).begin(run);
    this.display = new ProgressDisplay(settings.get(Settings.PROGRESS), state);
    this.pending = new ArrayBlockingQueue<>(64 + 2 * run.workers());
  }

  public static void addObserver(RunObserver observer) {
    OBSERVERS.add(observer);
  }

  public static void removeObserver(RunObserver observer) {
    OBSERVERS.remove(observer);
  }

  void start(SparkContext context, String timelinePlace) {
    notifyObservers(observer -> observer.onStart(run));
    try {
      timeline =
          timelinePlace.isEmpty()
              ? null
              : new Timeline(context, settings.hadoopConf(context), timelinePlace, state);
    } catch (IOException e) {
      throw new GradringException(
          "Cannot write the timeline to "
              + timelinePlace
              + " ("
              + e
              + "). Change "
              + Settings.TIMELINE.key(),
          e);
    }
  }

  void beginAttempt(int count) {
    workers = count;
    state.beginAttempt(count);
  }

  /** Runs on a thread of Spark's RPC. */
  void onMessage(Messages.FromRank message) {
    if (message.body() instanceof Messages.Started started) {
      state.joined(message.rank(), message.host(), started.description());
      if (started.unusedGpus() > 0 && !warnedOfGpus.getAndSet(true)) {
        LOG.warn(
            "Run {} uses no GPUs, although executor {} on {} sees {}: Spark gives its tasks none."
                + " Set spark.executor.resource.gpu.amount and a discovery script, or {}=host",
            run.id(),
            started.executor(),
            message.host(),
            started.unusedGpus(),
            Settings.BACKEND.key());
      }
      if (message.rank() == 0) {
        LOG.info(
            "Run {} is on the {} backend with workers={}, as {}: {}",
            run.id(),
            run.backend(),
            workers,
            run.reason(),
            started.description());
      }
    } else if (message.body() instanceof Messages.Printed printed) {
      notifyObservers(
          observer -> observer.onPrinted(run, message.rank(), printed.isError(), printed.text()));
    } else if (message.body() instanceof Messages.Reported report) {
      state.measured(message.rank(), report.reading());
      List.of(report.progress()).forEach(state::progressed);
      boolean news = report.progress().length > 0 || report.spans().length > 0;
      // If the run's thread falls behind, the oldest waiting reports are dropped.
      while (news && !pending.offer(() -> dispatch(message.rank(), report))) {
        pending.poll();
      }
    }
  }

  void dispatchPending() {
    for (int left = pending.size(); left > 0; left--) {
      Runnable event = pending.poll();
      if (event != null) {
        event.run();
      }
    }
  }

  void end(@Nullable Throwable failure) {
    dispatchPending();
    state.end(failure);
    display.end();
    closeTimeline();
    notifyObservers(observer -> observer.onEnd(run, failure));
  }

  private void dispatch(int rank, Messages.Reported report) {
    for (Progress progress : report.progress()) {
      display.show(progress);
      notifyObservers(observer -> observer.onProgress(run, progress));
    }
    try {
      if (timeline != null) {
        timeline.add(rank, report.spans());
      }
    } catch (IOException e) {
      LOG.warn("Run {} goes on without its timeline", run.id(), e);
      closeTimeline();
    }
  }

  private void closeTimeline() {
    try (Timeline open = timeline) {
      timeline = null;
    } catch (IOException e) {
      LOG.warn("The timeline of run {} is not whole", run.id(), e);
    }
  }

  private void notifyObservers(Consumer<RunObserver> event) {
    for (RunObserver observer : OBSERVERS) {
      try {
        event.accept(observer);
      } catch (RuntimeException e) {
        LOG.warn("A listener of run {} failed", run.id(), e);
      }
    }
  }
}
