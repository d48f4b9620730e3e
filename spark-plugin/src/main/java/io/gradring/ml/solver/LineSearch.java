package io.gradring.ml.solver;

import java.util.Optional;
import java.util.function.DoubleFunction;

/** Chooses how far to go along a direction. The step that it returns is the last that it tried. */
public enum LineSearch {
  /**
   * For smooth objectives: the strong Wolfe conditions, with the constants that MLlib runs with.
   */
  STRONG_WOLFE {
    @Override
    Optional<Trial> search(DoubleFunction<Trial> line, Trial start, double length) {
      Trial low = start;
      for (int tries = 0; tries < MOST_TRIES; tries++) {
        Trial trial = line.apply(length);
        if (!Double.isFinite(trial.value())) {
          length = (low.length() + length) / 2;
        } else if (!descends(start, trial) || (low.length() > 0 && trial.value() >= low.value())) {
          return zoom(line, start, low, trial);
        } else if (isLevel(start, trial)) {
          return Optional.of(trial);
        } else if (trial.slope() >= 0) {
          return zoom(line, start, trial, low);
        } else {
          low = trial;
          length *= tries < 10 ? 1.5 : 4;
        }
      }
      return Optional.empty();
    }
  },

  /** For objectives with kinks, where the slope may never be small: it need only have risen. */
  WEAK_WOLFE {
    @Override
    Optional<Trial> search(DoubleFunction<Trial> line, Trial start, double length) {
      double tooShort = 0;
      double tooLong = Double.POSITIVE_INFINITY;
      for (int tries = 0; tries < MOST_TRIES; tries++) {
        Trial trial = line.apply(length);
        if (!descends(start, trial)) {
          tooLong = length;
        } else if (trial.slope() < CURVATURE * start.slope()) {
          tooShort = length;
        } else {
          return Optional.of(trial);
        }
        length = Double.isInfinite(tooLong) ? 2 * length : (tooShort + tooLong) / 2;
      }
      return Optional.empty();
    }
  },

  /** For OWL-QN's path, which bends where an element reaches zero and so has no one slope. */
  BACKTRACKING {
    @Override
    Optional<Trial> search(DoubleFunction<Trial> line, Trial start, double length) {
      for (int tries = 0; tries < MOST_TRIES; tries++, length /= 2) {
        Trial trial = line.apply(length);
        if (descends(start, trial)) {
          return Optional.of(trial);
        }
      }
      return Optional.empty();
    }
  };

  /** {@code predicted} is the change of value that the gradient at the start promises. */
  record Trial(double length, double value, double slope, double predicted) {}

  private static final int MOST_TRIES = 30;
  private static final int MOST_ZOOMS = 10;
  private static final double DECREASE = 1e-4;
  private static final double CURVATURE = 0.9;

  abstract Optional<Trial> search(DoubleFunction<Trial> line, Trial start, double length);

  private static boolean descends(Trial start, Trial trial) {
    return trial.value() < start.value()
        && trial.value() <= start.value() + DECREASE * trial.predicted();
  }

  private static boolean isLevel(Trial start, Trial trial) {
    return Math.abs(trial.slope()) <= CURVATURE * Math.abs(start.slope());
  }

  /** {@code best} is the lowest trial so far, and a minimum lies between it and {@code other}. */
  private static Optional<Trial> zoom(
      DoubleFunction<Trial> line, Trial start, Trial best, Trial other) {
    for (int tries = 0; tries < MOST_ZOOMS; tries++) {
      Trial trial =
          line.apply(best.length() < other.length() ? between(best, other) : between(other, best));
      if (!descends(start, trial) || trial.value() >= best.value()) {
        other = trial;
      } else if (isLevel(start, trial)) {
        return Optional.of(trial);
      } else {
        other = trial.slope() * (other.length() - best.length()) >= 0 ? best : other;
        best = trial;
      }
    }
    return best.length() == 0 ? Optional.empty() : Optional.of(line.apply(best.length()));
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
