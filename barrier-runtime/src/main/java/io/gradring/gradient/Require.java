package io.gradring.gradient;

/** The checks on the numbers that configure this package. */
final class Require {
  private Require() {}

  static void that(boolean holds, String action, String range) {
    if (!holds) {
      throw new IllegalArgumentException("Cannot " + action + ": it must be " + range);
    }
  }

  static double positive(String name, double value) {
    that(
        value > 0 && Double.isFinite(value),
        "use " + value + " as the " + name,
        "finite and above 0");
    return value;
  }

  static double decay(String name, double value) {
    that(value >= 0 && value < 1, "use " + value + " as " + name, "at least 0 and below 1");
    return value;
  }
}
