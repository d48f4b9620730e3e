package io.gradring.spark;

import io.gradring.Progress;
import org.jspecify.annotations.Nullable;

/**
 * Hears of every run in this JVM, also those of estimators; see {@link Gradring#addListener}. Calls
 * come on the thread that started the run, and should be short.
 */
public interface RunListener {
  /** The run has its slots, and is about to start its ranks. */
  default void onStart(RunInfo run) {}

  /** Rank 0 has reported. Reports that come in quick succession are thinned out. */
  default void onProgress(RunInfo run, Progress progress) {}

  default void onEnd(RunInfo run, @Nullable Throwable failure) {}
}
