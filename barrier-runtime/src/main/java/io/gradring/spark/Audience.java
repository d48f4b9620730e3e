package io.gradring.spark;

import io.gradring.Progress;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the listeners of one run, on its own thread, so that none can hold up Spark's RPC. */
final class Audience {
  static final List<RunListener> LISTENERS = new CopyOnWriteArrayList<>();

  private static final Logger LOG = LoggerFactory.getLogger(Gradring.class);

  private final RunInfo run;
  private final Queue<Progress> heard = new ArrayBlockingQueue<>(1024);

  Audience(RunInfo run) {
    this.run = run;
  }

  void start() {
    tell(listener -> listener.onStart(run));
  }

  /** Any one thread may call this. If the listeners fall behind, the oldest reports go. */
  void hear(Progress progress) {
    while (!heard.offer(progress)) {
      heard.poll();
    }
  }

  void catchUp() {
    for (int left = heard.size(); left > 0; left--) {
      Progress progress = heard.poll();
      if (progress != null) {
        tell(listener -> listener.onProgress(run, progress));
      }
    }
  }

  void end(@Nullable Throwable failure) {
    catchUp();
    tell(listener -> listener.onEnd(run, failure));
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
