package io.gradring.ml.family.pca;

import dev.ludovic.netlib.lapack.LAPACK;
import io.gradring.GradringException;
import java.util.Arrays;
import org.netlib.util.intW;

/**
 * The largest eigenpairs of a positive semidefinite matrix whose norm is at most about 1.
 *
 * <p>Most of the work is Householder's reduction to a tridiagonal matrix. Spark's LAPACK, in its
 * Java form, takes 1.5 to 3 times as long for 20 pairs of 300 to 1,500 columns, and cannot be
 * interrupted.
 */
final class SymmetricEigen {
  /** Up to this size, the routine that MLlib calls is quick, and it gives MLlib's signs. */
  private static final int MAX_FOR_SVD = 100;

  /** The square of a smaller length is lost beside the matrix's norm. */
  private static final double NEGLIGIBLE = 1e-100;

  private static final LAPACK ROUTINES = LAPACK.getInstance();

  static {
    // LAPACK's Java form finds its constants at the first call, which two threads must not share.
    ROUTINES.dlamch("E");
  }

  /** Row i comes to hold the reflection that cleared it: I - u uᵀ, on the first i coordinates. */
  private final double[][] matrix;

  private final double[] diagonal;
  private final double[] offDiagonal;

  private SymmetricEigen(double[][] matrix) {
    this.matrix = matrix;
    this.diagonal = new double[matrix.length];
    this.offDiagonal = new double[matrix.length];
  }

  /** Overwrites the matrix. {@code watch} is run often, and throws to stop the work. */
  static Eigenpairs largest(double[][] matrix, int k, Runnable watch) {
    if (matrix.length <= MAX_FOR_SVD) {
      return bySvd(matrix, k);
    }
    SymmetricEigen solver = new SymmetricEigen(matrix);
    solver.tridiagonalise(watch);
    TridiagonalQr qr = new TridiagonalQr(solver.diagonal, solver.offDiagonal);
    double[][] columns = qr.largestVectors(k, watch);
    solver.reflect(columns, watch);
    double[][] vectors = new double[k][];
    Arrays.setAll(vectors, j -> Arrays.stream(columns).mapToDouble(row -> row[j]).toArray());
    double[] values = Arrays.stream(qr.largestValues(k)).map(value -> Math.max(0, value)).toArray();
    return new Eigenpairs(values, vectors).withFixedSigns();
  }

  private static Eigenpairs bySvd(double[][] matrix, int k) {
    int n = matrix.length;
    double[] values = new double[n];
    double[] left = new double[n * n];
    double[] work = new double[7 * n * n + 7 * n];
    intW status = new intW(0);
    ROUTINES.dgesdd(
        "A",
        n,
        n,
        Arrays.stream(matrix).flatMapToDouble(Arrays::stream).toArray(),
        n,
        values,
        left,
        n,
        new double[n * n],
        n,
        work,
        work.length,
        new int[8 * n],
        status);
    if (status.val != 0) {
      throw new GradringException(
          "Cannot find the principal components: LAPACK's SVD ended with the status " + status.val);
    }
    double[][] vectors = new double[k][];
    Arrays.setAll(vectors, j -> Arrays.copyOfRange(left, j * n, (j + 1) * n));
    return new Eigenpairs(Arrays.copyOf(values, k), vectors);
  }

  /**
   * From the last row up. A reflection changes the rest by -(v wᵀ + w vᵀ). That waits for the next
   * one's product, so that both take one pass over the matrix.
   */
  private void tridiagonalise(Runnable watch) {
    double[] v = new double[matrix.length];
    double[] w = new double[matrix.length];
    for (int size = matrix.length - 1; size >= 0; size--) {
      watch.run();
      double[] u = matrix[size];
      update(u, v[size], w, w[size], v, size + 1);
      diagonal[size] = u[size];
      if (size == 0) {
        return;
      }
      offDiagonal[size - 1] = toReflection(u, size);
      double[] product = new double[size];
      for (int i = 0; i < size; i++) {
        update(matrix[i], v[i], w, w[i], v, size);
        addScaled(u[i], matrix[i], product, size);
      }
      addScaled(-dot(u, product, size) / 2, u, product, size);
      v = u;
      w = product;
    }
  }

  /** Turns x into the u of the reflection that leaves only its last element, and returns that. */
  private static double toReflection(double[] x, int size) {
    double length = Math.sqrt(dot(x, x, size));
    if (length < NEGLIGIBLE) {
      Arrays.fill(x, 0, size, 0);
      return 0;
    }
    double last = -Math.copySign(length, x[size - 1]);
    x[size - 1] -= last;
    double scale = 1 / Math.sqrt(length * Math.abs(x[size - 1]));
    for (int i = 0; i < size; i++) {
      x[i] *= scale;
    }
    return last;
  }

  /** Takes each column from the tridiagonal matrix's coordinates to the first ones. */
  private void reflect(double[][] columns, Runnable watch) {
    int k = columns[0].length;
    for (int size = 1; size < matrix.length; size++) {
      watch.run();
      double[] along = new double[k];
      for (int i = 0; i < size; i++) {
        addScaled(matrix[size][i], columns[i], along, k);
      }
      for (int i = 0; i < size; i++) {
        addScaled(-matrix[size][i], along, columns[i], k);
      }
    }
  }

  private static void update(double[] row, double a, double[] x, double b, double[] y, int size) {
    for (int i = 0; i < size; i++) {
      row[i] -= a * x[i] + b * y[i];
    }
  }

  static void addScaled(double factor, double[] x, double[] y, int size) {
    for (int i = 0; i < size; i++) {
      y[i] += factor * x[i];
    }
  }

  static double dot(double[] x, double[] y, int size) {
    double sum = 0;
    for (int i = 0; i < size; i++) {
      sum += x[i] * y[i];
    }
    return sum;
  }
}
