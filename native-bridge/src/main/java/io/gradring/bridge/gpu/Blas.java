package io.gradring.bridge.gpu;

/** Matrix products on one stream. The stream's GPU must be current for every call. */
public interface Blas extends AutoCloseable {
  String version();

  /** Whether later float32 products may round their inputs to TF32, on a GPU that has it. */
  void allowTf32(boolean allowed);

  /** Queues C = op(A) op(B) + beta C, on dense row-major matrices of which C is m by n. */
  void gemm(
      boolean float64,
      boolean transposeA,
      boolean transposeB,
      int m,
      int n,
      int k,
      long a,
      long b,
      double beta,
      long c);

  @Override
  void close();
}
