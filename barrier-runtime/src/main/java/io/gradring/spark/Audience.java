package io.gradring.spark;

import io.gradring.GradringException;
import io.gradring.Progress;
import io.gradring.monitor.Display;
import io.gradring.monitor.Monitor;
import io.gradring.monitor.RunState;
import io.gradring.monitor.Timeline;
import java.io.IOException;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Passes on what one run's ranks say. Whatever may be slow happens on the run's own thread, so that
 * it cannot hold up Spark's RPC.
 */
final class Audience {
  static final List<RunListener> LISTENERS = new CopyOnWriteArrayList<>();

  private static final Logger LOG = LoggerFactory.getLogger(Gradring.class);

  private final RunInfo run;
  private final RunState state;
  private final Display display;
  private final Queue<Runnable> chores;
  private @Nullable Timeline timeline;

  Audience(SparkContext context, Settings settings, RunInfo run) {
    this.run = run;
    this.state =
        Monitor.of(context).begin(run.id(), run.name(), run.backend(), run.reason(), run.workers());
    this.display = new Display(settings.get(Settings.PROGRESS), state);
    this.chores = new ArrayBlockingQueue<>(64 + 2 * run.workers());
  }

  void start(SparkContext context, String timelinePlace) {
    tell(listener -> listener.onStart(run));
    try {
      timeline = timelinePlace.isEmpty() ? null : new Timeline(context, timelinePlace, state);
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

  void beginAttempt() {
    state.beginAttempt();
  }

  /** On a thread of Spark's RPC. */
  void hear(Messages.FromRank message) {
    if (message.body() instanceof Messages.Started started) {
      state.joined(message.rank(), message.host(), started.description());
      if (message.rank() == 0) {
        LOG.info(
            "Run {} is on the {} backend with workers={}, as {}: {}",
            run.id(),
            run.backend(),
            run.workers(),
            run.reason(),
            started.description());
      }
    } else if (message.body() instanceof Messages.Reported report) {
      state.measured(message.rank(), report.reading());
      List.of(report.progress()).forEach(state::progressed);
      boolean news = report.progress().length > 0 || report.spans().length > 0;
      // If the run's thread falls behind, the oldest chores go.
      while (news && !chores.offer(() -> passOn(message.rank(), report))) {
        chores.poll();
      }
    }
  }

  void catchUp() {
    for (int left = chores.size(); left > 0; left--) {
      Runnable chore = chores.poll();
      if (chore != null) {
        chore.run();
      }
    }
  }

  void end(@Nullable Throwable failure) {
    catchUp();
    state.end(failure);
    display.end();
    closeTimeline();
    tell(listener -> listener.onEnd(run, failure));
  }

  private void passOn(int rank, Messages.Reported report) {
    for (Progress progress : report.progress()) {
      display.show(progress);
      tell(listener -> listener.onProgress(run, progress));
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

  private void tell(Consumer<RunListener> event) {
    for (RunListener listener : LISTENERS) {
      try {
        event.accept(listener);
      } catch (RuntimeException e) {
        LOG.warn("A listener of run {} failed", run.id(), e);
      }
    }
  }
}
