// The handles and the column-major matrix product of cuBLAS, or with AMD of hipBLAS.
#include "../simulator.h"

enum { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7 };

#ifdef AMD
#define NAME(call) hipblas##call
enum { OP_N = 111, HAS_ATOMICS_BY_DEFAULT = true };
#else
#define NAME(call) cublas##call##_v2
enum { OP_N = 0, HAS_ATOMICS_BY_DEFAULT = false };
#endif

#ifndef CUBLAS_MAJOR
#define CUBLAS_MAJOR 12
#endif

struct handle {
  struct resource resource;
  struct stream *stream;
  bool tf32, atomics;
};

// `rows` and `columns` are those of the matrix as the product uses it, after any transposition.
struct matrix {
  device_address address;
  int operation, rows, columns, leading;
  char *backing;
};

struct product {
  struct work work;
  double alpha, beta;
  struct matrix a, b, c;
};

API int NAME(Create)(struct handle **handle) {
  if (sim_require_context(__func__)) return NOT_INITIALIZED;
  sim_implicit_sync();
  *handle = sim_create(BLAS, sizeof **handle);
  (*handle)->atomics = HAS_ATOMICS_BY_DEFAULT;
  return SUCCESS;
}

// Like the real one, this waits for the device.
API int NAME(Destroy)(struct handle *handle) {
  if (sim_check(__func__, handle, BLAS)) return NOT_INITIALIZED;
  sim_wait_for_device(handle->resource.device);
  return sim_destroy(__func__, handle) ? NOT_INITIALIZED : SUCCESS;
}

API int NAME(SetStream)(struct handle *handle, struct stream *stream) {
  if (sim_check(__func__, handle, BLAS)) return NOT_INITIALIZED;
  if (stream && sim_check(__func__, stream, STREAM)) return INVALID_VALUE;
  handle->stream = stream;
  return SUCCESS;
}

#ifdef AMD
API int hipblasSetAtomicsMode(struct handle *handle, int mode) {
  if (sim_check(__func__, handle, BLAS)) return NOT_INITIALIZED;
  handle->atomics = mode;
  return SUCCESS;
}
#else
API int cublasGetProperty(int property, int *value) {
  static const int version[] = {CUBLAS_MAJOR, 6, 4};
  if (property < 0 || property > 2) return INVALID_VALUE;
  *value = version[property];
  return SUCCESS;
}

// Products in TF32 are counted. They keep all their bits, as on a GPU that has no TF32.
API int cublasSetMathMode(struct handle *handle, int mode) {
  enum { DEFAULT_MATH = 0, TF32_TENSOR_OP_MATH = 3 };
  if (sim_check(__func__, handle, BLAS)) return NOT_INITIALIZED;
  if (mode != DEFAULT_MATH && (mode != TF32_TENSOR_OP_MATH || CUBLAS_MAJOR < 11))
    return INVALID_VALUE;
  handle->tf32 = mode == TF32_TENSOR_OP_MATH;
  return SUCCESS;
}
#endif

static int locate(const char *caller, char name, struct matrix *m, size_t width, bool used) {
  int height = m->operation ? m->columns : m->rows, lines = m->operation ? m->rows : m->columns;
  if (m->operation < 0 || m->operation > 2 || height < 0 || lines < 0 || m->leading < 1 ||
      m->leading < height || m->address % width) {
    return sim_violation(INVALID_VALUE,
                         "%s: %c at %#lx is %dx%d, operation %d, leading dimension %d", caller,
                         name, m->address, height, lines, m->operation, m->leading);
  }
  if (!used || !height || !lines) return SUCCESS;
  size_t elements = (size_t)(lines - 1) * m->leading + height;
  return sim_translate(caller, m->address, elements * width, &m->backing);
}

static int submit(const char *caller, struct handle *handle, struct product p, size_t width) {
  if (sim_check(caller, handle, BLAS)) return NOT_INITIALIZED;
  if (handle->atomics) return sim_violation(INVALID_VALUE, "%s: would not repeat", caller);
  struct stream *stream = handle->stream;
  bool used = p.c.rows && p.c.columns;
  if (sim_resolve_stream(caller, &stream) || locate(caller, 'A', &p.a, width, used) ||
      locate(caller, 'B', &p.b, width, used) || locate(caller, 'C', &p.c, width, used)) {
    return INVALID_VALUE;
  }
  sim_counters.gemms++;
  sim_counters.tf32_gemms += handle->tf32 && width == sizeof(float);
  if (!used) return SUCCESS;
  struct product *queued = sim_allocate(sizeof p);
  *queued = p;
  sim_enqueue(stream, &queued->work);
  return SUCCESS;
}

// The inner loop follows A's storage, so that it vectorises whether or not A is transposed.
#define GEMM(name, real)                                                                     \
  static bool run_##real(struct work *work) {                                                \
    const struct product p = *(struct product *)work;                                        \
    const real *a = (real *)p.a.backing, *b = (real *)p.b.backing, alpha = (real)p.alpha;    \
    size_t m = p.c.rows, n = p.c.columns, k = p.a.columns, lda = p.a.leading;                \
    size_t down = p.b.operation ? p.b.leading : 1, across = p.b.operation ? 1 : p.b.leading; \
    for (size_t j = 0; j < n; j++) {                                                         \
      real *c = (real *)p.c.backing + j * p.c.leading;                                       \
      for (size_t i = 0; i < m; i++) c[i] = p.beta == 0 ? 0 : (real)p.beta * c[i];           \
      for (size_t i = 0; p.a.operation && i < m; i++) {                                      \
        real sum = 0;                                                                        \
        _Pragma("omp simd reduction(+ : sum)") for (size_t l = 0; l < k; l++) sum +=         \
            a[i * lda + l] * b[j * across + l * down];                                       \
        c[i] += alpha * sum;                                                                 \
      }                                                                                      \
      for (size_t l = 0; !p.a.operation && l < k; l++) {                                     \
        real factor = alpha * b[j * across + l * down];                                      \
        for (size_t i = 0; i < m; i++) c[i] += factor * a[l * lda + i];                      \
      }                                                                                      \
    }                                                                                        \
    return true;                                                                             \
  }                                                                                          \
  API int name(struct handle *handle, int transa, int transb, int m, int n, int k,           \
               const real *alpha, device_address a, int lda, device_address b, int ldb,      \
               const real *beta, device_address c, int ldc) {                                \
    struct product p = {.work.step = run_##real, .alpha = *alpha, .beta = *beta};            \
    p.a = (struct matrix){a, transa - OP_N, m, k, lda, NULL};                                \
    p.b = (struct matrix){b, transb - OP_N, k, n, ldb, NULL};                                \
    p.c = (struct matrix){c, 0, m, n, ldc, NULL};                                            \
    return submit(__func__, handle, p, sizeof(real));                                        \
  }

GEMM(NAME(Sgemm), float)
GEMM(NAME(Dgemm), double)
