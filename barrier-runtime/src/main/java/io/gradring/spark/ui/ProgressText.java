package io.gradring.spark.ui;

import io.gradring.Progress;
import java.util.Locale;

/** Formats a progress report as one line. */
final class ProgressText {
  private ProgressText() {}

  static String of(Progress progress, String stepName) {
    StringBuilder text =
        new StringBuilder(
            stepName
                + " "
                + progress.step()
                + (progress.steps() > 0 ? "/" + progress.steps() : ""));
    if (!Double.isNaN(progress.loss())) {
      text.append(String.format(Locale.ROOT, ", loss %.5g", progress.loss()));
    }
    if (!Double.isNaN(progress.examplesPerSecond())) {
      text.append(String.format(Locale.ROOT, ", %,.0f examples/s", progress.examplesPerSecond()));
    }
    progress
        .figures()
        .forEach((name, value) -> text.append(", ").append(name).append(' ').append(number(value)));
    return text.toString();
  }

  private static String number(double value) {
    return String.format(Locale.ROOT, value == Math.rint(value) ? "%.0f" : "%.3g", value);
  }
}
