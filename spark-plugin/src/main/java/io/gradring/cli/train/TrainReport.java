package io.gradring.cli.train;

import io.gradring.cli.option.RunOptions;
import io.gradring.ml.fit.FitPace;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A fit's result, as JSON fields and as lines of text. */
final class TrainReport {
  private final Map<String, Object> fields = new LinkedHashMap<>();
  private final List<String> lines = new ArrayList<>();
  private final List<String> figures = new ArrayList<>();

  TrainReport(ModelKind kind) {
    fields.put("model", kind.toString());
  }

  void put(String field, Object value) {
    fields.put(field, value);
  }

  void classes(List<String> names) {
    fields.put("classes", names);
    lines.add(
        IntStream.range(0, names.size())
            .mapToObj(i -> i + " = " + names.get(i))
            .collect(Collectors.joining(", ", "Classes: ", "")));
  }

  void loss(double loss) {
    fields.put("loss", loss);
    figures.add(String.format(Locale.ROOT, "loss %.4f", loss));
  }

  void scores(EvaluationMetrics scores, boolean classifies, boolean ofTestData) {
    String data = ofTestData ? "test" : "training";
    if (!Double.isNaN(scores.logLoss())) {
      fields.put(data + "Loss", scores.logLoss());
    }
    if (classifies) {
      fields.put(data + "Accuracy", scores.accuracy());
      figures.add(String.format(Locale.ROOT, "%s accuracy %.2f%%", data, 100 * scores.accuracy()));
    } else {
      fields.put(data + "Rmse", scores.rootMeanSquaredError());
      figures.add(String.format(Locale.ROOT, "%s RMSE %.4g", data, scores.rootMeanSquaredError()));
    }
    if (!ofTestData) {
      lines.add("No --test-data: the figures are of the rows that the model was trained on");
    }
  }

  /** {@code seconds} is 0 if the fit resumed from a checkpoint of its last step. */
  void pace(FitPace pace) {
    long resumedAtStep = pace.resumedAtStep();
    double seconds = pace.seconds();
    double examplesPerSecond = pace.examplesPerSecond();
    fields.put("resumedAtStep", resumedAtStep);
    fields.put("seconds", seconds);
    fields.put("examplesPerSecond", examplesPerSecond);
    if (resumedAtStep > 0) {
      lines.add(
          "Resumed at step "
              + resumedAtStep
              + (seconds == 0 ? ", where the fit had finished" : ""));
    }
    if (seconds > 0) {
      figures.add(
          String.format(Locale.ROOT, "%,.0f examples/s for %.1f s", examplesPerSecond, seconds));
    }
  }

  void print(RunOptions options, TrainProgressListener listener, @Nullable String out)
      throws IOException {
    fields.put("backend", listener.run().backend());
    fields.put("workers", listener.run().workers());
    lines.add(
        String.join(", ", figures)
            + " (workers="
            + listener.run().workers()
            + ", "
            + listener.run().backend()
            + " backend)");
    if (out != null) {
      lines.add("Saved the model in " + out);
    }
    options.print(fields, String.join(System.lineSeparator(), lines));
  }
}
