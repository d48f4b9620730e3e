// The calls of the GPUs' runtimes and BLAS that do not go through JCuda.
#include "bridge.h"

// On x86-64 and aarch64, a function's first six integers and pointers come in registers, of which
// it reads as many and as much as it declares. So one signature serves all such functions.
ENTRY(jint, NativeFunction, invoke, jlong function, jlong a, jlong b, jlong c, jlong d, jlong e,
      jlong f) {
  return CALL(function, int, jlong, jlong, jlong, jlong, jlong, jlong)(a, b, c, d, e, f);
}

ENTRY(jstring, NativeFunction, textOf, jlong function, jint status) {
  return (*env)->NewStringUTF(env, CALL(function, const char *, int)(status));
}

ENTRY(jint, hip_HipModule, launch, jlong function, jlong kernel, jint blocks, jint threads,
      jlong stream, jlong words) {
  void *parameters[] = {pointer(words)};
  return CALL(function, int, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
              unsigned, void *, void **, void **)(pointer(kernel), blocks, 1, 1, threads, 1, 1, 0,
                                                  pointer(stream), parameters, NULL);
}

ENTRY(jint, gpu_ColumnMajorBlas, gemm, jlong function, jlong handle, jboolean wide,
      jint operation_a, jint operation_b, jint m, jint n, jint k, jlong a, jint lda, jlong b,
      jint ldb, jdouble beta, jlong c, jint ldc) {
  const double doubles[] = {1, beta};
  const float floats[] = {1, (float)beta};
  const void *alpha_at = wide ? (const void *)&doubles[0] : &floats[0];
  const void *beta_at = wide ? (const void *)&doubles[1] : &floats[1];
  return CALL(function, int, void *, int, int, int, int, int, const void *, void *, int, void *,
              int, const void *, void *, int)(pointer(handle), operation_a, operation_b, m, n, k,
                                              alpha_at, pointer(a), lda, pointer(b), ldb, beta_at,
                                              pointer(c), ldc);
}
