package io.gradring.spark;

import io.gradring.Progress;
import io.gradring.spark.driver.RunObserver;
import io.gradring.spark.ui.RunDescription;
import org.jspecify.annotations.Nullable;

/** Passes the driver's events to a user's listener. Adapters of equal listeners are equal. */
record ListenerAdapter(RunListener listener) implements RunObserver {
  @Override
  public void onStart(RunDescription run) {
    listener.onStart(info(run));
  }

  @Override
  public void onProgress(RunDescription run, Progress progress) {
    listener.onProgress(info(run), progress);
  }

  @Override
  public void onEnd(RunDescription run, @Nullable Throwable failure) {
    listener.onEnd(info(run), failure);
  }

  private static RunInfo info(RunDescription run) {
    return new RunInfo(run.id(), run.name(), run.backend(), run.reason(), run.workers());
  }
}
