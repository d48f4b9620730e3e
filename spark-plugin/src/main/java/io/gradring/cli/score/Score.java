package io.gradring.cli.score;

import java.util.Locale;

/**
 * A figure of a model, and the same of a trivial one.
 *
 * @param trivial what the trivial model does, such as "always the mean"
 */
public record Score(Measure measure, double value, double baseline, String trivial) {
  public enum Measure {
    ACCURACY("Accuracy", "accuracy"),
    AUC("Auc", "AUC"),
    LOG_LOSS("Loss", "log loss"),
    RMSE("Rmse", "RMSE"),
    SQUARED_DISTANCE("SquaredDistance", "mean squared distance"),
    EXPLAINED_VARIANCE("ExplainedVariance", "explained variance");

    private final String field;
    private final String title;

    Measure(String field, String title) {
      this.field = field;
      this.title = title;
    }
  }

  /** The score's name in the JSON, after "test" or "training". */
  public String field() {
    return measure.field;
  }

  public String describe() {
    return measure.title
        + " "
        + format(value)
        + ", against "
        + format(baseline)
        + " for "
        + trivial;
  }

  private String format(double figure) {
    return switch (measure) {
      case ACCURACY, EXPLAINED_VARIANCE -> String.format(Locale.ROOT, "%.2f%%", 100 * figure);
      default -> String.format(Locale.ROOT, "%.4g", figure);
    };
  }
}
