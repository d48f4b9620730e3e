package io.gradring.cli.train;

import io.gradring.cli.io.table.Place;
import io.gradring.cli.option.RunOptions;
import io.gradring.cli.pipeline.FeatureEncoder;
import io.gradring.cli.score.Evaluation;
import io.gradring.cli.score.Score;
import io.gradring.ml.run.task.FitPace;
import io.gradring.spark.RunInfo;
import java.io.IOException;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/** A fit's result, as JSON fields and as lines of text. */
final class TrainReport {
  private final Map<String, Object> fields = new LinkedHashMap<>();

  // The text, from top to bottom.
  private final List<String> notes = new ArrayList<>();
  private final List<String> figures = new ArrayList<>();
  private final List<String> scores = new ArrayList<>();
  private final List<String> saved = new ArrayList<>();

  private final List<String> warnings = new ArrayList<>();

  TrainReport(ModelKind kind) {
    fields.put("model", kind.toString());
  }

  void encoding(FeatureEncoder encoder) {
    fields.put("features", encoder.width());
    notes.add(
        "Encoded the columns as "
            + encoder.width()
            + " features"
            + (encoder.categories().isEmpty()
                ? ""
                : encoder.categories().entrySet().stream()
                    .map(column -> Place.quote(column.getKey()) + " has " + column.getValue())
                    .collect(Collectors.joining(", ", ". Categories: ", ""))));
    if (!encoder.constantColumns().isEmpty()) {
      warn(
          "Left out, since they have one value: "
              + encoder.constantColumns().stream()
                  .map(Place::quote)
                  .collect(Collectors.joining(", ")));
    }
  }

  void classes(List<String> names) {
    fields.put("classes", names);
    Map<String, String> spellings = new HashMap<>();
    for (String name : names) {
      String other =
          spellings.put(
              StringUtils.stripEnd(Normalizer.normalize(name, Normalizer.Form.NFKC), ". "), name);
      if (other != null) {
        warn(
            "The labels "
                + Place.quote(other)
                + " and "
                + Place.quote(name)
                + " count as two classes. If they are one, spell them alike");
      }
    }
    notes.add(
        IntStream.range(0, names.size())
            .mapToObj(i -> i + " = " + names.get(i))
            .collect(Collectors.joining(", ", "Classes: ", "")));
  }

  void fit(FittedModel fitted) {
    fields.putAll(new TreeMap<>(fitted.fields()));
    if (!Double.isNaN(fitted.loss())) {
      fields.put("loss", fitted.loss());
      figures.add(String.format(Locale.ROOT, "loss %.4f", fitted.loss()));
    }
    FitPace pace = FitPace.of(fitted.model());
    fields.put("resumedAtStep", pace.resumedAtStep());
    fields.put("seconds", pace.seconds());
    fields.put("examplesPerSecond", pace.examplesPerSecond());
    if (pace.resumedAtStep() > 0) {
      notes.add(
          "Resumed at step "
              + pace.resumedAtStep()
              + (pace.seconds() == 0 ? ", where the fit had finished" : ""));
    }
    if (pace.seconds() > 0) {
      figures.add(
          String.format(
              Locale.ROOT,
              "%,.0f examples/s for %.1f s",
              pace.examplesPerSecond(),
              pace.seconds()));
    }
  }

  void scores(Evaluation evaluation, boolean ofTestData) {
    String data = ofTestData ? "test" : "training";
    for (Score score : evaluation.scores()) {
      fields.put(data + score.field(), score.value());
      fields.put(data + score.field() + "Baseline", score.baseline());
      scores.add(data + " " + score.describe());
    }
    if (!ofTestData) {
      notes.add("No --test-data: the figures are of the rows that the model was trained on");
    }
    evaluation.warnings().forEach(this::warn);
  }

  void warn(String warning) {
    warnings.add(warning);
  }

  void saved(String what, String folder) {
    saved.add("Saved the " + what + " in " + folder);
  }

  void print(RunOptions options, RunInfo run) throws IOException {
    fields.put("backend", run.backend());
    fields.put("workers", run.workers());
    fields.put("warnings", warnings);
    String fit =
        (String.join(", ", figures)
                + " (workers="
                + run.workers()
                + ", "
                + run.backend()
                + " backend)")
            .strip();
    options.print(
        fields,
        Stream.of(notes, List.of(fit), scores, saved)
            .flatMap(List::stream)
            .collect(Collectors.joining(System.lineSeparator())));
    warnings.forEach(warning -> options.err().println("Warning: " + warning + "."));
  }
}
