package io.gradring.core;

/**
 * The shape of C = A B, where C is m by n and the inner dimension is k. Matrices are dense and
 * row-major; a transposed one is stored as its transpose.
 *
 * @param tf32 whether a GPU may round float32 inputs to 10 bits of precision
 */
public record Product(int m, int n, int k, boolean transposedA, boolean transposedB, boolean tf32) {
  public Product {
    if (m < 1 || n < 1 || k < 1) {
      throw new IllegalArgumentException(
          "Cannot multiply " + m + " x " + k + " by " + k + " x " + n);
    }
  }

  public static Product of(int m, int n, int k) {
    return new Product(m, n, k, false, false, false);
  }

  public Product withTransposedA() {
    return new Product(m, n, k, true, transposedB, tf32);
  }

  public Product withTransposedB() {
    return new Product(m, n, k, transposedA, true, tf32);
  }

  public Product allowingTf32(boolean allowed) {
    return new Product(m, n, k, transposedA, transposedB, allowed);
  }
}
