package io.gradring.ml.run.task;

import io.gradring.ml.rows.DataSummary;

/**
 * What one model takes of a rank's heap.
 *
 * @param description what makes it so large, in the plural, for a refusal
 * @param numbers the float64 numbers that go to the driver
 * @param workingBytes what a rank needs beside those while it trains
 */
public record ModelSize(String description, long numbers, long workingBytes) {
  /** The size of a model that the driver makes and sends, and so has checked already. */
  public static final ModelSize CHECKED = new ModelSize("the weights", 0, 0);

  /** Each feature has a mean and a variance. */
  private static final int MOMENT_BYTES = 2 * Double.BYTES;

  /** Each column that the solver works on has a number, a deviation and a centre. */
  private static final int SCALING_BYTES = Integer.BYTES + 2 * Double.BYTES;

  /** A model with one coefficient for each feature. */
  public static ModelSize perFeature(DataSummary summary, int columns) {
    return perFeature(summary, columns, 1, "");
  }

  /** A model with a coefficient for each feature in each of {@code width} {@code units}. */
  public static ModelSize perFeature(DataSummary summary, int columns, int width, String units) {
    long features = summary.columns();
    long firstAndLastPosition = 2L * Double.BYTES * columns * width;
    return new ModelSize(
        features + " features" + (width > 1 ? " and " + width + " " + units : ""),
        features * width,
        MOMENT_BYTES * features + (long) SCALING_BYTES * columns + firstAndLastPosition);
  }
}
