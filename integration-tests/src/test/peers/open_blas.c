// Prints the median microseconds of one row-major float32 product.
// Usage: open_blas M N K TRANSPOSE_A TRANSPOSE_B
#include <cblas.h>

#include "sweep.h"

static int m, n, k, transpose_a, transpose_b;
static float *a, *b, *c;

static float *drawn(size_t count) {
  float *values = aligned_alloc(64, (count * sizeof(float) + 63) / 64 * 64);
  for (size_t i = 0; i < count; i++) values[i] = (float)drand48();
  return values;
}

static void prepare(size_t count) {
  (void)count;
  a = drawn((size_t)m * k);
  b = drawn((size_t)k * n);
  c = drawn((size_t)m * n);
  // The sweep checks the first element.
  for (int p = 0; p < k; p++) a[transpose_a ? p * m : p] = b[transpose_b ? p : p * n] = 1;
}

static void timed_call(size_t count) {
  (void)count;
  cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
              transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, a, transpose_a ? m : k, b,
              transpose_b ? k : n, 0, c, n);
}

static float first(void) { return c[0]; }
static void barrier(void) {}
static double sum_over_ranks(double mine) { return mine; }

int main(int count, char **arguments) {
  int *fields[] = {&m, &n, &k, &transpose_a, &transpose_b};
  for (int i = 1; i < count; i++) *fields[i - 1] = atoi(arguments[i]);
  openblas_set_num_threads(1);
  fprintf(stderr, "%s\n", openblas_get_config());
  sweep((char *[]){"0", NULL}, 0, 1, (float)k);
}
