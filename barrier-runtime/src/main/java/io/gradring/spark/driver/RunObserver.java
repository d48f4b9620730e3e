package io.gradring.spark.driver;

import io.gradring.Progress;
import io.gradring.spark.ui.RunDescription;
import org.jspecify.annotations.Nullable;

/** Hears of every run in this JVM. Calls come on the thread that started the run. */
public interface RunObserver {
  void onStart(RunDescription run);

  default void onProgress(RunDescription run, Progress progress) {}

  default void onEnd(RunDescription run, @Nullable Throwable failure) {}

  /** Runs on a thread of Spark's RPC, so it must not wait. */
  default void onPrinted(RunDescription run, int rank, boolean isError, String text) {}
}
