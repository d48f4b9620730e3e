package io.gradring.cli;

import io.gradring.Progress;
import io.gradring.monitor.Display;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Shows a fit's progress, and keeps its last figures. */
final class Watcher implements RunListener {
  private final PrintWriter err;
  private final String stepName;

  /** A terminal gets the run's own bar instead. */
  private final boolean lines = !Display.isOnTerminal();

  private @Nullable RunInfo run;
  private Progress last = new Progress(0, 0, Double.NaN, 0, Map.of());

  Watcher(PrintWriter err, String stepName) {
    this.stepName = stepName;
    this.err = err;
  }

  @Override
  public void onStart(RunInfo started) {
    run = started;
  }

  @Override
  public void onProgress(RunInfo running, Progress progress) {
    last = progress;
    if (!lines) {
      return;
    }
    err.printf(
        Locale.ROOT,
        "%s %2d/%d  loss %.4f  %,.0f examples/s%n",
        stepName,
        progress.step(),
        progress.steps(),
        progress.loss(),
        progress.examplesPerSecond());
  }

  RunInfo run() {
    return Objects.requireNonNull(run);
  }

  double figure(String name) {
    return last.figures().getOrDefault(name, 0.0);
  }

  double examplesPerSecond() {
    return last.examplesPerSecond();
  }
}
