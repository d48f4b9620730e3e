package io.gradring.ml.solver;

import dev.ludovic.netlib.lapack.LAPACK;
import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import java.util.Optional;
import java.util.stream.IntStream;
import org.netlib.util.intW;

/** The factors of a symmetric matrix on the host, whose upper triangle is packed by columns. */
public final class Cholesky {
  /** A column that the earlier ones explain this well depends on them. */
  private static final double MIN_PIVOT = 1e-6;

  private final int size;
  private final double[] factor;

  private Cholesky(int size, double[] factor) {
    this.size = size;
    this.factor = factor;
  }

  /** Where an element lies in a packed matrix. The row is at most the column. */
  public static int at(int row, int column) {
    return column * (column + 1) / 2 + row;
  }

  public static int packedLength(int size) {
    return at(0, size);
  }

  /**
   * Packs a matrix in the backend's memory into the start of {@code packed}, so that the host needs
   * one copy of half the size. It reads each row up to the diagonal.
   */
  public static void pack(Kernels kernels, int size, Tensor matrix, Tensor packed) {
    kernels.launch(
        new CholeskyKernels.PackTriangle(size, matrix, packed.slice(0, packedLength(size))));
  }

  /**
   * Takes over a matrix of standardised columns, which may be the start of a larger one. Empty if
   * it is singular, or too nearly so.
   */
  public static Optional<Cholesky> of(int size, double[] packed) {
    intW status = new intW(0);
    if (size > 0) {
      LAPACK.getInstance().dpptrf("U", size, packed, status);
    }
    return status.val == 0 && IntStream.range(0, size).allMatch(j -> packed[at(j, j)] > MIN_PIVOT)
        ? Optional.of(new Cholesky(size, packed))
        : Optional.empty();
  }

  /** Multiplies the vector by the inverse. Elements past the matrix's size stay as they are. */
  public void divide(double[] vector) {
    if (size > 0) {
      LAPACK.getInstance().dpptrs("U", size, 1, factor, vector, size, new intW(0));
    }
  }

  /** This uses up the factors, so it is the last call. */
  public double[] inverseDiagonal() {
    if (size > 0) {
      LAPACK.getInstance().dpptri("U", size, factor, new intW(0));
    }
    return IntStream.range(0, size).mapToDouble(j -> factor[at(j, j)]).toArray();
  }
}
