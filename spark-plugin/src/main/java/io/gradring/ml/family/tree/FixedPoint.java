package io.gradring.ml.family.tree;

/**
 * The powers of two that turn a row's weight, weighted target and weighted square into longs. Sums
 * of those have the same bits in any order, and so on any number of workers or threads.
 */
record FixedPoint(double weight, double sum, double square) {
  /** Keeps a sum that lies near a round number, and was added in any order, on one side of it. */
  private static final double SLACK = 1.37;

  private static final int BITS = 61;

  /** For rows with these totals, each of which a sample has at most {@code times}. */
  static FixedPoint of(double weight, double squares, int times) {
    return new FixedPoint(
        scaleFor(times * weight),
        scaleFor(times * Math.sqrt(weight) * Math.sqrt(squares)),
        scaleFor(times * squares));
  }

  /** The scale at which no sum up to this total overflows. */
  static double scaleFor(double total) {
    return Math.scalb(
        1.0, Math.min(Double.MAX_EXPONENT - 1, BITS - Math.getExponent(SLACK * total)));
  }
}
