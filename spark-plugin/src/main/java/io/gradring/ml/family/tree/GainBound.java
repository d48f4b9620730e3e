package io.gradring.ml.family.tree;

/**
 * Rules out most of a node's splits with no division, for the variance and for the Gini impurity of
 * two classes. Both gains rise with the sum, over the two sides, of y² / w: w is a side's weight,
 * and y its sum of targets or its weight of class 1. A side is given by the first two words of its
 * bins.
 */
final class GainBound {
  /** Far more than the rounding of a gain, so that MLlib's arithmetic decides all near ties. */
  private static final double SLACK = 1e-10;

  private final boolean applies;

  /** All ones where the second word is part of the weight. */
  private final long ofClasses;

  /** Turns the word of the squares into the unit of y² / w. */
  private final double squareUnit;

  private long weight;
  private long sum;
  private double slack;
  private double least;

  GainBound(Impurity impurity, int classes, FixedPoint scales) {
    applies = impurity == Impurity.VARIANCE || (impurity == Impurity.GINI && classes == 2);
    ofClasses = classes > 0 ? -1 : 0;
    squareUnit = scales.sum() / scales.weight() * (scales.sum() / scales.square());
  }

  boolean applies() {
    return applies;
  }

  /** Begins a node with these sums. */
  void start(long[] total) {
    weight = total[0] + (total[1] & ofClasses);
    sum = total[1];
    slack = SLACK * (ofClasses == 0 ? (double) total[Impurity.SQUARES] * squareUnit : weight);
    least = Double.NaN;
  }

  /** Whether a split with this left side gains clearly less than the best so far. */
  boolean rulesOut(long first, long second) {
    long leftWeight = first + (second & ofClasses);
    double left = (double) leftWeight;
    double right = (double) (weight - leftWeight);
    double leftSum = (double) second;
    double rightSum = (double) (sum - second);
    return leftSum * leftSum * right + rightSum * rightSum * left <= least * left * right;
  }

  /** The split with this left side is the best so far. */
  void raise(long first, long second) {
    long leftWeight = first + (second & ofClasses);
    least = term(second, leftWeight) + term(sum - second, weight - leftWeight) - slack;
  }

  private static double term(long sum, long weight) {
    return weight == 0 ? 0 : (double) sum * (double) sum / (double) weight;
  }
}
