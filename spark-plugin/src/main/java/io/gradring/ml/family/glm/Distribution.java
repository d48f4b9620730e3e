package io.gradring.ml.family.glm;

import java.io.Serializable;

/**
 * The distribution of the labels: the binomial, or one of Tweedie's.
 *
 * @param power that of the mean in a Tweedie variance: 0 is Gaussian, 1 Poisson and 2 gamma
 */
public record Distribution(boolean binomial, double power) implements Serializable {
  /** How near a mean may come to a bound of its range. This and the next are MLlib's values. */
  private static final double CLEARANCE = 1e-16;

  /** The first mean for a label of 0. */
  private static final double MIN_START = 0.1;

  /** Takes MLlib's name in lower case. Only {@code tweedie} reads {@code variancePower}. */
  static Distribution named(String name, double variancePower) {
    return switch (name) {
      case "binomial" -> new Distribution(true, 0);
      case "gaussian" -> new Distribution(false, 0);
      case "poisson" -> new Distribution(false, 1);
      case "gamma" -> new Distribution(false, 2);
      default -> new Distribution(false, variancePower);
    };
  }

  boolean isGaussian() {
    return !binomial && power == 0;
  }

  LinkFunction canonicalLink() {
    return binomial ? LinkFunction.named("logit") : LinkFunction.ofPower(1 - power);
  }

  double minMean() {
    return isGaussian() ? -Double.MAX_VALUE : CLEARANCE;
  }

  double maxMean() {
    return binomial ? 1 - CLEARANCE : Double.MAX_VALUE;
  }

  boolean allows(double label) {
    return binomial
        ? label >= 0 && label <= 1
        : power == 0 || label > 0 || (label == 0 && power < 2);
  }

  /** Says what {@link #allows} asks. */
  String rule() {
    if (binomial) {
      return "The binomial family needs labels from 0 to 1";
    }
    String name =
        power == 1
            ? "Poisson family"
            : power == 2 ? "gamma family" : "Tweedie family with a variancePower of " + power;
    return "The " + name + " needs labels " + (power < 2 ? "of at least 0" : "above 0");
  }

  /** The mean that a fit first gives a row: its label, moved away from the bounds. */
  double start(double label, double weight) {
    double mean;
    if (binomial) {
      mean = (weight * label + 0.5) / (weight + 1);
    } else if (power == 1 || (power > 1 && label == 0)) {
      mean = Math.max(label, MIN_START);
    } else {
      mean = label;
    }
    return Math.min(Math.max(mean, minMean()), maxMean());
  }
}
