package io.gradring.bridge.cuda;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Posix;
import io.gradring.bridge.SharedLibrary;
import io.gradring.bridge.gpu.Blas;
import io.gradring.bridge.gpu.GpuStream;
import java.util.List;

/** A cuBLAS handle that works on one stream. */
public final class Cublas implements Blas {
  private record Functions(
      long property,
      long create,
      long setStream,
      long setMathMode,
      long singleGemm,
      long doubleGemm,
      long destroy) {
    static Functions open(List<String> candidates, String remedy) {
      SharedLibrary library = SharedLibrary.open("cuBLAS", candidates, remedy);
      return new Functions(
          library.symbol("cublasGetProperty"),
          library.symbol("cublasCreate_v2"),
          library.symbol("cublasSetStream_v2"),
          library.symbol("cublasSetMathMode"),
          library.symbol("cublasSgemm_v2"),
          library.symbol("cublasDgemm_v2"),
          library.symbol("cublasDestroy_v2"));
    }
  }

  private static final int DEFAULT_MATH = 0;
  private static final int TF32_TENSOR_OP_MATH = 3;

  private final Functions functions;
  private final long handle;
  private int mathMode = DEFAULT_MATH;

  public Cublas(List<String> candidates, String remedy, GpuStream stream) {
    functions = Functions.open(candidates, remedy);
    handle = create(functions.create);
    check("cublasCreate", (int) Math.max(0, -handle));
    check("cublasSetStream", setStream(functions.setStream, handle, stream.address()));
  }

  /** The version and the file of the library that would be used. It needs no GPU. */
  public static String describe(List<String> candidates, String remedy) {
    long function = Functions.open(candidates, remedy).property;
    return versionFrom(function) + " at " + Posix.fileOf(function);
  }

  @Override
  public String version() {
    return versionFrom(functions.property);
  }

  @Override
  public void allowTf32(boolean allowed) {
    int mode = allowed ? TF32_TENSOR_OP_MATH : DEFAULT_MATH;
    if (mode != mathMode) {
      check("cublasSetMathMode", setMathMode(functions.setMathMode, handle, mode));
      mathMode = mode;
    }
  }

  @Override
  public void gemm(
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
    // cuBLAS is column-major, where the same memory holds the transposes: C' = op(B)' op(A)'.
    int status =
        gemm(
            float64 ? functions.doubleGemm : functions.singleGemm,
            handle,
            float64,
            transposeB,
            transposeA,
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
    check("cublasGemm", status);
  }

  @Override
  public void close() {
    destroy(functions.destroy, handle);
  }

  private static String versionFrom(long function) {
    return property(function, 0) + "." + property(function, 1) + "." + property(function, 2);
  }

  private static void check(String call, int status) {
    if (status != 0) {
      throw new BridgeException(
          call
              + " failed with status "
              + status
              + " (1: not initialised, 3: out of GPU memory, 13: launch failed)");
    }
  }

  private static native int property(long function, int kind);

  private static native long create(long function);

  private static native int setStream(long function, long handle, long stream);

  private static native int setMathMode(long function, long handle, int mode);

  private static native int destroy(long function, long handle);

  private static native int gemm(
      long function,
      long handle,
      boolean float64,
      boolean transposeA,
      boolean transposeB,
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
