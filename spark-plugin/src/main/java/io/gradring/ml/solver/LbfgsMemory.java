package io.gradring.ml.solver;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import java.util.ArrayList;
import java.util.List;

/**
 * L-BFGS's memory of its last steps, of which each rank holds a shard. The two-loop recursion runs
 * on the vectors' dot products alone, so an iteration reads the memory twice and needs few sums,
 * whatever the number of pairs.
 */
final class LbfgsMemory {
  private static final int PAIRS = 10;

  /**
   * The basis is a ring of pairs, each a step and then its change of gradient. The gradient lies
   * after the newest, where the next step will, so that the three new vectors are one matrix.
   */
  private static final int ROWS = 2 * (PAIRS + 1) + 1;

  /** How many sums {@link #propose} adds to. */
  static final int PRODUCTS = 3 * ROWS;

  private final Kernels kernels;
  private final int each;
  private final Tensor basis;

  private final DeviceTensor mixture;
  private final double[][] dots = new double[ROWS][ROWS];

  /** The rows of the pairs' steps, the oldest first. */
  private final List<Integer> steps = new ArrayList<>();

  private int rowsInUse = 1;
  private int nextRow;
  private int gradientRow;

  LbfgsMemory(VectorShards shards) {
    this.kernels = shards.communicator().kernels();
    this.each = shards.each();
    this.basis = shards.communicator().privateTensor(DataType.FLOAT64, (long) ROWS * each);
    this.mixture = shards.communicator().tensor(DataType.FLOAT64, ROWS);
  }

  boolean isEmpty() {
    return steps.isEmpty();
  }

  double gradientNorm() {
    return Math.sqrt(dots[gradientRow][gradientRow]);
  }

  /** Forgets every pair. {@code square} is the squared norm of the steepest direction there. */
  void restart(Iterate at, double square) {
    steps.clear();
    rowsInUse = 1;
    nextRow = 0;
    gradientRow = 0;
    kernels.copy(at.steepest(), row(0));
    dots[0][0] = square;
  }

  /**
   * Adds a step's dot products with the memory to {@code products}. It overwrites vectors that
   * {@link #direct} needs, so that must wait for {@link #accept} or {@link #restart}. A later
   * proposal replaces this one.
   */
  void propose(Iterate from, Iterate to, Tensor products) {
    int step = nextRow;
    int rows = Math.max(rowsInUse, step + 3);
    kernels.addScaled(to.x(), -1, from.x(), row(step));
    kernels.addScaled(to.gradient(), -1, from.gradient(), row(step + 1));
    kernels.copy(to.steepest(), row(step + 2));
    kernels.multiply(
        GemmShape.of(rows, 3, each).withTransposedB(),
        basis.slice(0, (long) rows * each),
        basis.slice((long) step * each, 3L * each),
        1,
        products.slice(0, 3L * rows));
  }

  /** Takes in the proposed step, given its products' sums over all shards. */
  void accept(double[] sums) {
    int step = nextRow;
    gradientRow = step + 2;
    steps.remove(Integer.valueOf(gradientRow));
    rowsInUse = Math.max(rowsInUse, gradientRow + 1);
    for (int other = 0; other < rowsInUse; other++) {
      for (int i = 0; i < 3; i++) {
        dots[other][step + i] = sums[3 * other + i];
        dots[step + i][other] = sums[3 * other + i];
      }
    }
    // A step along which the slope did not rise says nothing usable of the curvature.
    if (dots[step][step + 1] > 1e-12 * Math.sqrt(dots[step][step] * dots[step + 1][step + 1])) {
      steps.add(step);
      nextRow = (step + 2) % (ROWS - 1);
      steps.remove(Integer.valueOf(nextRow));
    }
  }

  /** Sets the direction of the next step, and returns the objective's slope along it. */
  double direct(Tensor direction) {
    double[] mix = new double[rowsInUse];
    double[] alphas = new double[steps.size()];
    mix[gradientRow] = -1;
    for (int i = steps.size() - 1; i >= 0; i--) {
      int step = steps.get(i);
      alphas[i] = dot(step, mix) / dots[step][step + 1];
      mix[step + 1] -= alphas[i];
    }
    if (!steps.isEmpty()) {
      int newest = steps.get(steps.size() - 1);
      for (int row = 0; row < mix.length; row++) {
        mix[row] *= dots[newest][newest + 1] / dots[newest + 1][newest + 1];
      }
    }
    for (int i = 0; i < steps.size(); i++) {
      int step = steps.get(i);
      mix[step] += alphas[i] - dot(step + 1, mix) / dots[step][step + 1];
    }
    mixture.slice(0, rowsInUse).queueCopyFrom(mix);
    kernels.multiply(
        GemmShape.of(1, each, rowsInUse), mixture.slice(0, rowsInUse), used(), 0, direction);
    return dot(gradientRow, mix);
  }

  private double dot(int row, double[] mix) {
    double sum = 0;
    for (int other = 0; other < mix.length; other++) {
      sum += dots[row][other] * mix[other];
    }
    return sum;
  }

  private Tensor used() {
    return basis.slice(0, (long) rowsInUse * each);
  }

  private Tensor row(int index) {
    return basis.slice((long) index * each, each);
  }
}
