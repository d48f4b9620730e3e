package io.gradring.ml.solver;

import java.util.function.Function;

/**
 * Chooses how far to go along a direction. The step that it accepts is the last that it tried. It
 * asks for one point at a time, so that several solvers can share a pass over the rows.
 */
public enum LineSearch {
  /**
   * For smooth objectives: the strong Wolfe conditions, with the constants that MLlib runs with.
   */
  STRONG_WOLFE,

  /** For objectives with kinks, where the slope may never be small: it need only have risen. */
  WEAK_WOLFE,

  /** For OWL-QN's path, which bends where an element reaches zero and so has no one slope. */
  BACKTRACKING;

  /** {@code predicted} is the change of value that the gradient at the start promises. */
  record Trial(double length, double value, double slope, double predicted) {}

  /** What the search wants next. */
  sealed interface Move {}

  /** The objective at this length, from which {@code then} goes on. */
  record Try(double length, Function<Trial, Move> then) implements Move {}

  enum End implements Move {
    ACCEPT,
    GIVE_UP
  }

  private static final int MAX_TRIES = 30;
  private static final int MAX_ZOOMS = 10;
  private static final double DECREASE = 1e-4;
  private static final double CURVATURE = 0.9;

  Move begin(Trial start, double length) {
    return switch (this) {
      case STRONG_WOLFE -> bracket(start, start, length, 0);
      case WEAK_WOLFE -> bisect(start, 0, length, Double.POSITIVE_INFINITY, 0);
      case BACKTRACKING -> backtrack(start, length, 0);
    };
  }

  private static Move bracket(Trial start, Trial low, double length, int tries) {
    if (tries == MAX_TRIES) {
      return End.GIVE_UP;
    }
    return new Try(
        length,
        trial -> {
          if (!Double.isFinite(trial.value())) {
            return bracket(start, low, (low.length() + length) / 2, tries + 1);
          } else if (!descends(start, trial)
              || (low.length() > 0 && trial.value() >= low.value())) {
            return zoom(start, low, trial, 0);
          } else if (isLevel(start, trial)) {
            return End.ACCEPT;
          }
          return trial.slope() >= 0
              ? zoom(start, trial, low, 0)
              : bracket(start, trial, length * (tries < 10 ? 1.5 : 4), tries + 1);
        });
  }

  private static Move bisect(
      Trial start, double tooShort, double length, double tooLong, int tries) {
    if (tries == MAX_TRIES) {
      return End.GIVE_UP;
    }
    return new Try(
        length,
        trial -> {
          if (!descends(start, trial)) {
            return bisect(start, tooShort, (tooShort + length) / 2, length, tries + 1);
          } else if (trial.slope() < CURVATURE * start.slope()) {
            return bisect(
                start,
                length,
                Double.isInfinite(tooLong) ? 2 * length : (length + tooLong) / 2,
                tooLong,
                tries + 1);
          }
          return End.ACCEPT;
        });
  }

  private static Move backtrack(Trial start, double length, int tries) {
    return tries == MAX_TRIES
        ? End.GIVE_UP
        : new Try(
            length,
            trial -> descends(start, trial) ? End.ACCEPT : backtrack(start, length / 2, tries + 1));
  }

  private static boolean descends(Trial start, Trial trial) {
    return trial.value() < start.value()
        && trial.value() <= start.value() + DECREASE * trial.predicted();
  }

  private static boolean isLevel(Trial start, Trial trial) {
    return Math.abs(trial.slope()) <= CURVATURE * Math.abs(start.slope());
  }

  /** {@code best} is the lowest trial so far, and a minimum lies between it and {@code other}. */
  private static Move zoom(Trial start, Trial best, Trial other, int tries) {
    if (tries == MAX_ZOOMS) {
      return best.length() == 0 ? End.GIVE_UP : new Try(best.length(), again -> End.ACCEPT);
    }
    return new Try(
        best.length() < other.length() ? between(best, other) : between(other, best),
        trial -> {
          if (!descends(start, trial) || trial.value() >= best.value()) {
            return zoom(start, best, trial, tries + 1);
          } else if (isLevel(start, trial)) {
            return End.ACCEPT;
          }
          return zoom(
              start,
              trial,
              trial.slope() * (other.length() - best.length()) >= 0 ? best : other,
              tries + 1);
        });
  }

  /** The minimum of the cubic through two trials, kept a tenth of the way from either. */
  private static double between(Trial left, Trial right) {
    double width = right.length() - left.length();
    double bend = left.slope() + right.slope() - 3 * (right.value() - left.value()) / width;
    double root = Math.sqrt(bend * bend - left.slope() * right.slope());
    double share = 1 - (right.slope() + root - bend) / (right.slope() - left.slope() + 2 * root);
    return left.length()
        + width * (Double.isNaN(share) ? 0.5 : Math.min(Math.max(share, 0.1), 0.9));
  }
}
