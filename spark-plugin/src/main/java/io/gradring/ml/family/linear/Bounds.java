package io.gradring.ml.family.linear;

import java.io.Serializable;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

/**
 * A logistic regression's bounds, of which those that are not set are null. A model has {@code
 * width} rows of coefficients, each with its intercept.
 */
public record Bounds(
    @Nullable Matrix lowerCoefficients,
    @Nullable Matrix upperCoefficients,
    @Nullable Vector lowerIntercepts,
    @Nullable Vector upperIntercepts)
    implements Serializable {
  public static final Bounds NONE = new Bounds(null, null, null, null);

  /** The column that stands for the intercept. */
  public static final int INTERCEPT = -1;

  public boolean isEmpty() {
    return equals(NONE);
  }

  public double lower(int row, int column) {
    return at(lowerCoefficients, lowerIntercepts, row, column, Double.NEGATIVE_INFINITY);
  }

  public double upper(int row, int column) {
    return at(upperCoefficients, upperIntercepts, row, column, Double.POSITIVE_INFINITY);
  }

  /** The nearest value within the bounds. */
  public double clamp(int row, int column, double value) {
    return Math.min(Math.max(value, lower(row, column)), upper(row, column));
  }

  public boolean limitsIntercepts(int width) {
    return IntStream.range(0, width)
        .anyMatch(
            row ->
                Double.isFinite(lower(row, INTERCEPT)) || Double.isFinite(upper(row, INTERCEPT)));
  }

  /** Why no model of this shape lies within them, if none does. */
  public Optional<String> conflictWith(int width, int columns) {
    return misshapen("lower", lowerCoefficients, lowerIntercepts, width, columns)
        .or(() -> misshapen("upper", upperCoefficients, upperIntercepts, width, columns))
        .or(() -> crossed(width, columns));
  }

  private static Optional<String> misshapen(
      String side,
      @Nullable Matrix coefficients,
      @Nullable Vector intercepts,
      int width,
      int columns) {
    String rule = "one if the model is binomial, or else one for each class";
    if (coefficients != null
        && (coefficients.numRows() != width || coefficients.numCols() != columns)) {
      return Optional.of(
          "%sBoundsOnCoefficients is %d x %d, and must be %d x %d. It has a column for each feature, and of rows %s"
              .formatted(
                  side, coefficients.numRows(), coefficients.numCols(), width, columns, rule));
    } else if (intercepts != null && intercepts.size() != width) {
      return Optional.of(
          "%sBoundsOnIntercepts has %d elements, and must have %d: %s"
              .formatted(side, intercepts.size(), width, rule));
    }
    return Optional.empty();
  }

  private Optional<String> crossed(int width, int columns) {
    for (int row = 0; row < width; row++) {
      for (int column = INTERCEPT; column < columns; column++) {
        if (!(lower(row, column) <= upper(row, column) && Double.isFinite(clamp(row, column, 0)))) {
          String place =
              column == INTERCEPT
                  ? "Intercepts(%d)".formatted(row)
                  : "Coefficients(%d, %d)".formatted(row, column);
          return Optional.of(
              "lowerBoundsOn%s is %s and upperBoundsOn%s is %s, so no number lies between them"
                  .formatted(place, lower(row, column), place, upper(row, column)));
        }
      }
    }
    return Optional.empty();
  }

  private static double at(
      @Nullable Matrix coefficients,
      @Nullable Vector intercepts,
      int row,
      int column,
      double unset) {
    if (column == INTERCEPT) {
      return intercepts == null ? unset : intercepts.apply(row);
    }
    return coefficients == null ? unset : coefficients.apply(row, column);
  }
}
