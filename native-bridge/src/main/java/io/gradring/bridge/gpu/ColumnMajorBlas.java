package io.gradring.bridge.gpu;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.NativeFunction;
import io.gradring.bridge.SharedLibrary;

/** A handle of cuBLAS or hipBLAS, whose calls differ only in their names and numbers. */
public abstract class ColumnMajorBlas implements Blas {
  /**
   * The calls that both have.
   *
   * @param plain the number of an operand that is not transposed; the next means one that is
   * @param statuses explains the usual failures
   */
  public record Functions(
      NativeFunction create,
      NativeFunction setStream,
      NativeFunction singleGemm,
      NativeFunction doubleGemm,
      NativeFunction destroy,
      int plain,
      String statuses) {
    /** {@code pattern} makes a symbol of a call's name. */
    public static Functions of(SharedLibrary library, String pattern, int plain, String statuses) {
      return new Functions(
          library.function(pattern.formatted("Create")),
          library.function(pattern.formatted("SetStream")),
          library.function(pattern.formatted("Sgemm")),
          library.function(pattern.formatted("Dgemm")),
          library.function(pattern.formatted("Destroy")),
          plain,
          statuses);
    }
  }

  private final Functions functions;
  private final long handle;

  protected ColumnMajorBlas(Functions functions, GpuStream stream) {
    this.functions = functions;
    handle =
        NativeBuffer.wordFrom(result -> check(functions.create, functions.create.call(result)));
    configure(functions.setStream, stream.address());
  }

  @Override
  public final void gemm(
      boolean float64,
      boolean transposeA,
      boolean transposeB,
      int m,
      int n,
      int k,
      long a,
      long b,
      double beta,
      long c) {
    NativeFunction gemm = float64 ? functions.doubleGemm : functions.singleGemm;
    // In column-major order the same memory holds the transposes: C' = op(B)' op(A)'.
    int status =
        gemm(
            gemm.address(),
            handle,
            float64,
            functions.plain + (transposeB ? 1 : 0),
            functions.plain + (transposeA ? 1 : 0),
            n,
            m,
            k,
            b,
            transposeB ? k : n,
            a,
            transposeA ? m : k,
            beta,
            c,
            n);
    check(gemm, status);
  }

  @Override
  public final void close() {
    functions.destroy.call(handle);
  }

  /** Calls a function that sets a property of the handle. */
  protected final void configure(NativeFunction setter, long value) {
    check(setter, setter.call(handle, value));
  }

  private void check(NativeFunction call, int status) {
    if (status != 0) {
      throw new BridgeException(
          call.name() + " failed with status " + status + " (" + functions.statuses + ")");
    }
  }

  private static native int gemm(
      long function,
      long handle,
      boolean float64,
      int operationA,
      int operationB,
      int m,
      int n,
      int k,
      long a,
      int lda,
      long b,
      int ldb,
      double beta,
      long c,
      int ldc);
}
