package io.gradring.ml.family.glm;

import dev.ludovic.netlib.blas.BLAS;
import io.gradring.ml.solver.Cholesky;

/** Solves singular normal equations. From zero, the steps lead to the shortest of the solutions. */
final class ConjugateGradients {
  /** Stop when the residual has shrunk to this fraction of its first length. */
  private static final double SOLVED = 1e-14;

  /** A direction with less curvature is rounding noise that the matrix cannot see. */
  private static final double MIN_CURVATURE = 1e-12;

  /** Conjugate gradients need one step per column in exact arithmetic. Rounding makes it more. */
  private static final int STEPS_PER_COLUMN = 20;

  private ConjugateGradients() {}

  /** The matrix has standardised columns, and is packed as {@link Cholesky} takes it. */
  static double[] solve(double[] packed, double[] right) {
    BLAS blas = BLAS.getInstance();
    int size = right.length;
    double[] x = new double[size];
    double[] best = x.clone();
    double[] residual = right.clone();
    double[] direction = right.clone();
    double[] image = new double[size];
    double square = blas.ddot(size, residual, 1, residual, 1);
    double enough = SOLVED * SOLVED * square;
    double least = square;
    for (int step = 0; step < STEPS_PER_COLUMN * size && square > enough; step++) {
      blas.dspmv("U", size, 1, packed, direction, 1, 0, image, 1);
      double curvature = blas.ddot(size, direction, 1, image, 1);
      if (curvature <= MIN_CURVATURE * blas.ddot(size, direction, 1, direction, 1)) {
        break;
      }
      blas.daxpy(size, square / curvature, direction, 1, x, 1);
      blas.daxpy(size, -square / curvature, image, 1, residual, 1);
      double next = blas.ddot(size, residual, 1, residual, 1);
      blas.dscal(size, next / square, direction, 1);
      blas.daxpy(size, 1, residual, 1, direction, 1);
      square = next;
      if (square < least) {
        least = square;
        best = x.clone();
      }
    }
    return best;
  }
}
