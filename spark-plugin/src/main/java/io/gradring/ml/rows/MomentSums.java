package io.gradring.ml.rows;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.ml.rows.input.HeapBlock;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's sums towards {@link ColumnMoments}. They are taken about a column's first value, so
 * that a large mean costs no precision.
 */
public final class MomentSums {
  /** A deviation this small beside the mean is only the rounding of that mean. */
  private static final double ROUNDING = 1e-14;

  /** A column's sums lie together, since sparse rows visit columns at random. */
  private static final int SUMS = 4;

  private static final int SHIFT = 0;
  private static final int SPARSE_WEIGHT = 1;
  private static final int FIRST = 2;
  private static final int SECOND = 3;

  private static final double[] ONE_ROW = {1};

  private final int columns;
  private final double[] sums;
  private double denseWeight;
  private double sparseWeight;
  private double squaredWeights;
  private boolean centred;

  public MomentSums(int columns) {
    this.columns = columns;
    this.sums = new double[Math.multiplyExact(SUMS, columns)];
  }

  void addDense(double[] values, double[] weights) {
    for (int column = 0; weights.length > 0 && denseWeight == 0 && column < columns; column++) {
      shiftIfUnseen(SUMS * column, values[column]);
    }
    int row = 0;
    for (; row + 4 <= weights.length; row += 4) {
      addFourRows(values, weights, row);
    }
    for (; row < weights.length; row++) {
      for (int column = 0; column < columns; column++) {
        add(SUMS * column, weights[row], values[row * columns + column]);
      }
    }
    for (double weight : weights) {
      denseWeight += weight;
      squaredWeights += weight * weight;
    }
  }

  void addSparse(HeapBlock block) {
    for (int row = 0; row < block.rows(); row++) {
      addSparse(
          block.indices(),
          block.values(),
          block.starts()[row],
          block.starts()[row + 1],
          block.weights()[row]);
    }
  }

  /** Adds a row of weight 1 with so many entries. A dense one has no {@code indices}. */
  public void addRow(int @Nullable [] indices, double[] values, int entries) {
    if (indices == null) {
      addDense(values, ONE_ROW);
    } else {
      addSparse(indices, values, 0, entries, 1);
    }
  }

  private void addSparse(int[] indices, double[] values, int first, int end, double weight) {
    for (int e = first; e < end; e++) {
      int at = SUMS * indices[e];
      shiftIfUnseen(at, values[e]);
      add(at, weight, values[e]);
      sums[at + SPARSE_WEIGHT] += weight;
    }
    sparseWeight += weight;
    squaredWeights += weight * weight;
  }

  /** Merges all ranks' parts. This is a collective call. */
  public static ColumnMoments merge(Communicator communicator, int columns, List<MomentSums> all) {
    List<MomentSums> parts = all.stream().filter(part -> part.weight() > 0).toList();
    double[] weights = new double[2];
    for (MomentSums part : parts) {
      part.centre();
      weights[0] += part.weight();
      weights[1] += part.squaredWeights;
    }
    communicator.allReduce(weights, Op.SUM);
    double[] means = new double[columns];
    double[] variances = new double[columns];
    for (MomentSums part : parts) {
      double share = part.weight() / weights[0];
      for (int column = 0; column < columns; column++) {
        means[column] += part.sums[SUMS * column + SHIFT] * share;
        variances[column] += part.sums[SUMS * column + SECOND] / weights[0];
      }
    }
    communicator.allReduce(means, Op.SUM);
    for (MomentSums part : parts) {
      double share = part.weight() / weights[0];
      for (int column = 0; column < columns; column++) {
        double apart = part.sums[SUMS * column + SHIFT] - means[column];
        variances[column] += apart * apart * share;
      }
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

  private double weight() {
    return denseWeight + sparseWeight;
  }

  /** Counts the zeros of sparse rows, and takes the sums about the means. No rows may follow. */
  private void centre() {
    for (int at = 0; !centred && at < sums.length; at += SUMS) {
      add(at, sparseWeight - sums[at + SPARSE_WEIGHT], 0);
      double drift = sums[at + FIRST] / weight();
      sums[at + SHIFT] += drift;
      sums[at + SECOND] = Math.max(0, sums[at + SECOND] - drift * sums[at + FIRST]);
    }
    centred = true;
  }

  /** Adds in the order of the rows, but with one load and one store of each sum. */
  private void addFourRows(double[] values, double[] weights, int row) {
    double w0 = weights[row];
    double w1 = weights[row + 1];
    double w2 = weights[row + 2];
    double w3 = weights[row + 3];
    int first = row * columns;
    for (int column = 0; column < columns; column++) {
      int at = SUMS * column;
      double shift = sums[at + SHIFT];
      double x0 = values[first + column] - shift;
      double x1 = values[first + columns + column] - shift;
      double x2 = values[first + 2 * columns + column] - shift;
      double x3 = values[first + 3 * columns + column] - shift;
      sums[at + FIRST] = sums[at + FIRST] + w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3;
      sums[at + SECOND] =
          sums[at + SECOND] + w0 * x0 * x0 + w1 * x1 * x1 + w2 * x2 * x2 + w3 * x3 * x3;
    }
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
