package io.gradring.kernel;

/**
 * The shape of C = A B, where C is m by n and the inner dimension is k. Matrices are dense and
 * row-major; a transposed one is stored as its transpose.
 *
 * @param tf32 whether a GPU may round float32 inputs to 10 bits of precision
 */
public record GemmShape(
    int m, int n, int k, boolean transposedA, boolean transposedB, boolean tf32) {
  public GemmShape {
    if (m < 1 || n < 1 || k < 1) {
      throw new IllegalArgumentException(
          "Cannot multiply " + m + " x " + k + " by " + k + " x " + n);
    }
  }

  public static GemmShape of(int m, int n, int k) {
    return new GemmShape(m, n, k, false, false, false);
  }

  public GemmShape withTransposedA() {
    return new GemmShape(m, n, k, true, transposedB, tf32);
  }

  public GemmShape withTransposedB() {
    return new GemmShape(m, n, k, transposedA, true, tf32);
  }

  public GemmShape allowingTf32(boolean allowed) {
    return new GemmShape(m, n, k, transposedA, transposedB, allowed);
  }
}
