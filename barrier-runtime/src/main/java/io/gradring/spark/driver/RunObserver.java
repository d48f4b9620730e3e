package io.gradring.spark.driver;

import io.gradring.Progress;
import io.gradring.spark.ui.RunDescription;
import org.jspecify.annotations.Nullable;

/** Hears of every run in this JVM. Calls come on the thread that started the run. */
public interface RunObserver {
  void onStart(RunDescription run);

  void onProgress(RunDescription run, Progress progress);

  void onEnd(RunDescription run, @Nullable Throwable failure);
}
