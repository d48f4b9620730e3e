// cuBLAS, and the driver calls that do not go through JCuda.
#include "bridge.h"

// JCuda has a process-wide switch, which users' code often sets, that makes every "not ready"
// throw.
ENTRY(jint, cuda_Cuda, query, jlong function, jlong handle) {
  return CALL(function, int, void *)(pointer(handle));
}

// JCuda lacks the call that gives a MIG slice its own UUID.
ENTRY(jint, cuda_Cuda, uuid, jlong function, jint device, jbyteArray bytes) {
  jbyte uuid[16] = {0};
  int status = CALL(function, int, jbyte *, int)(uuid, device);
  (*env)->SetByteArrayRegion(env, bytes, 0, sizeof uuid, uuid);
  return status;
}

// Returns the handle, or minus the status.
ENTRY(jlong, cuda_Cublas, create, jlong function) {
  void *handle = NULL;
  int status = CALL(function, int, void **)(&handle);
  return status ? -status : address_of(handle);
}

ENTRY(jint, cuda_Cublas, setStream, jlong function, jlong handle, jlong stream) {
  return CALL(function, int, void *, void *)(pointer(handle), pointer(stream));
}

ENTRY(jint, cuda_Cublas, setMathMode, jlong function, jlong handle, jint mode) {
  return CALL(function, int, void *, int)(pointer(handle), mode);
}

// Returns the property, or -1.
ENTRY(jint, cuda_Cublas, property, jlong function, jint kind) {
  int value = -1;
  return CALL(function, int, int, int *)(kind, &value) ? -1 : value;
}

ENTRY(jint, cuda_Cublas, destroy, jlong function, jlong handle) {
  return CALL(function, int, void *)(pointer(handle));
}

ENTRY(jint, cuda_Cublas, gemm, jlong function, jlong handle, jboolean wide, jboolean transpose_a,
      jboolean transpose_b, jint m, jint n, jint k, jlong a, jint lda, jlong b, jint ldb,
      jdouble beta, jlong c, jint ldc) {
  const double doubles[] = {1, beta};
  const float floats[] = {1, (float)beta};
  const void *alpha_at = wide ? (const void *)&doubles[0] : &floats[0];
  const void *beta_at = wide ? (const void *)&doubles[1] : &floats[1];
  return CALL(function, int, void *, int, int, int, int, int, const void *, void *, int, void *,
              int, const void *, void *, int)(pointer(handle), transpose_a, transpose_b, m, n, k,
                                              alpha_at, pointer(a), lda, pointer(b), ldb, beta_at,
                                              pointer(c), ldc);
}
