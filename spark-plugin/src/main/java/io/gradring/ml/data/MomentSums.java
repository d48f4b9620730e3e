package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.Op;

/**
 * One rank's sums towards {@link ColumnMoments}. They are taken about a column's first value, so
 * that a large mean costs no precision.
 */
final class MomentSums {
  /** A deviation this small beside the mean is only the rounding of that mean. */
  private static final double ROUNDING = 1e-14;

  /** A column's sums lie together, since sparse rows visit columns at random. */
  private static final int SUMS = 4;

  private static final int SHIFT = 0;
  private static final int SPARSE_WEIGHT = 1;
  private static final int FIRST = 2;
  private static final int SECOND = 3;

  private final int columns;
  private final double[] sums;
  private double denseWeight;
  private double sparseWeight;
  private double squaredWeights;

  MomentSums(int columns) {
    this.columns = columns;
    this.sums = new double[Math.multiplyExact(SUMS, columns)];
  }

  void addDense(double[] values, double[] weights) {
    for (int row = 0; row < weights.length; row++) {
      double weight = weights[row];
      for (int column = 0; denseWeight == 0 && column < columns; column++) {
        shiftIfUnseen(SUMS * column, values[row * columns + column]);
      }
      for (int column = 0; column < columns; column++) {
        add(SUMS * column, weight, values[row * columns + column]);
      }
      denseWeight += weight;
      squaredWeights += weight * weight;
    }
  }

  void addSparse(HeapBlock block) {
    for (int row = 0; row < block.rows(); row++) {
      double weight = block.weights()[row];
      for (int e = block.starts()[row]; e < block.starts()[row + 1]; e++) {
        int at = SUMS * block.indices()[e];
        shiftIfUnseen(at, block.values()[e]);
        add(at, weight, block.values()[e]);
        sums[at + SPARSE_WEIGHT] += weight;
      }
      sparseWeight += weight;
      squaredWeights += weight * weight;
    }
  }

  /** This is a collective call, and the last. */
  ColumnMoments merge(Communicator communicator) {
    double own = denseWeight + sparseWeight;
    double[] weights = {own, squaredWeights};
    communicator.allReduce(weights, Op.SUM);
    double[] means = new double[columns];
    double[] variances = new double[columns];
    for (int column = 0; own > 0 && column < columns; column++) {
      int at = SUMS * column;
      add(at, sparseWeight - sums[at + SPARSE_WEIGHT], 0);
      double drift = sums[at + FIRST] / own;
      sums[at + SHIFT] += drift;
      variances[column] = Math.max(0, sums[at + SECOND] - drift * sums[at + FIRST]) / weights[0];
      means[column] = sums[at + SHIFT] * (own / weights[0]);
    }
    communicator.allReduce(means, Op.SUM);
    for (int column = 0; column < columns; column++) {
      double apart = sums[SUMS * column + SHIFT] - means[column];
      variances[column] += apart * apart * (own / weights[0]);
    }
    communicator.allReduce(variances, Op.SUM);
    for (int column = 0; column < columns; column++) {
      if (Math.sqrt(variances[column]) <= ROUNDING * Math.abs(means[column])) {
        variances[column] = 0;
      }
    }
    double freedom = weights[0] - weights[1] / weights[0];
    return new ColumnMoments(means, variances, freedom > 0 ? weights[0] / freedom : 0);
  }

  private void shiftIfUnseen(int at, double value) {
    if (denseWeight == 0 && sums[at + SPARSE_WEIGHT] == 0) {
      sums[at + SHIFT] = value;
    }
  }

  private void add(int at, double weight, double value) {
    double shifted = value - sums[at + SHIFT];
    sums[at + FIRST] += weight * shifted;
    sums[at + SECOND] += weight * shifted * shifted;
  }
}
