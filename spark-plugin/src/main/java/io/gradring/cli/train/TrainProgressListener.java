package io.gradring.cli.train;

import io.gradring.Progress;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.spark.ui.ProgressDisplay;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Prints a fit's progress, and keeps its run for the final report. */
final class TrainProgressListener implements RunListener {
  private final PrintWriter err;
  private final String stepName;

  /** On a terminal, the run draws a progress bar instead. */
  private final boolean printsLines = !ProgressDisplay.isOnTerminal();

  private @Nullable RunInfo run;

  TrainProgressListener(PrintWriter err, String stepName) {
    this.stepName = stepName;
    this.err = err;
  }

  @Override
  public void onStart(RunInfo started) {
    run = started;
  }

  @Override
  public void onProgress(RunInfo running, Progress progress) {
    if (!printsLines) {
      return;
    }
    err.printf(
        Locale.ROOT,
        "%s %2d/%d%s  %,.0f examples/s%n",
        stepName,
        progress.step(),
        progress.steps(),
        Double.isNaN(progress.loss())
            ? ""
            : String.format(Locale.ROOT, "  loss %.4f", progress.loss()),
        progress.examplesPerSecond());
  }

  RunInfo run() {
    return Objects.requireNonNull(run);
  }
}
