// C = A B + beta C over `real`. C is row-major.

typedef real TYPED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
#define vector TYPED(vector)
#define LANES (VECTOR_BYTES / (int)sizeof(real))

// Element (i, j) is at[i * down + j * across].
struct TYPED(matrix) {
  const real *at;
  i64 down, across;
};
#define matrix struct TYPED(matrix)

// Copies a strip of B so that a tile reads it in order, padded with zeros to `width`.
INLINE void TYPED(pack_b)(real *to, matrix b, i64 depth, i64 columns, int width) {
  if (columns == width && b.across == 1) {
    for (i64 p = 0; p < depth; p++) memcpy(to + p * width, b.at + p * b.down, width * sizeof(real));
    return;
  }
  if (columns < width) memset(to, 0, depth * width * sizeof(real));
  for (i64 j = 0; j < columns; j++) {
    for (i64 p = 0; p < depth; p++) to[p * width + j] = b.at[p * b.down + j * b.across];
  }
}

// ROWS rows of A are read where they lie, if they then stay in the L1 cache. They are copied if
// they are short of a tile, or if their columns lie in few of the cache's sets, or pages apart.
INLINE matrix TYPED(pack_a)(real *to, matrix a, i64 depth, i64 rows) {
  const i64 step = a.across * sizeof(real);
  if (rows == ROWS && step < 4096 && step % 128 != 0) return a;
  if (rows == ROWS && a.down == 1) {
    for (i64 p = 0; p < depth; p++) {
      __builtin_prefetch(a.at + p * a.across + 3 * ROWS);
      memcpy(to + p * ROWS, a.at + p * a.across, ROWS * sizeof(real));
    }
  } else {
    memset(to, 0, depth * ROWS * sizeof(real));
    for (i64 i = 0; i < rows; i++) {
      for (i64 p = 0; p < depth; p++) to[p * ROWS + i] = a.at[i * a.down + p * a.across];
    }
  }
  return (matrix){to, 1, ROWS};
}

// `vectors` is a constant in each caller, so that the sums become registers. Unrolling the depth
// makes GCC spill them, and halves the speed.
INLINE void TYPED(tile)(int vectors, i64 depth, matrix a, const vector *b, real beta, real *c,
                        i64 c_down, i64 rows, i64 columns) {
  vector sums[ROWS][VECTORS] = {0};
  for (i64 p = 0; p < depth; p++, a.at += a.across, b += vectors) {
    UNROLLED
    for (int i = 0; i < ROWS; i++) {
      UNROLLED
      for (int v = 0; v < vectors; v++) sums[i][v] += a.at[i * a.down] * b[v];
    }
  }
  if (rows == ROWS && columns == vectors * LANES) {
    UNROLLED
    for (int i = 0; i < ROWS; i++) {
      vector *row = (vector *)(c + i * c_down);
      UNROLLED
      for (int v = 0; v < vectors; v++) {
        row[v] = beta == 0 ? sums[i][v] : sums[i][v] + beta * row[v];
      }
    }
    return;
  }
  real edge[ROWS][VECTORS * LANES];
  UNROLLED
  for (int i = 0; i < ROWS; i++) {
    UNROLLED
    for (int v = 0; v < vectors; v++) memcpy(&edge[i][v * LANES], &sums[i][v], VECTOR_BYTES);
  }
  for (i64 i = 0; i < rows; i++, c += c_down) {
    for (i64 j = 0; j < columns; j++) c[j] = beta == 0 ? edge[i][j] : edge[i][j] + beta * c[j];
  }
}

// Out of line, or the loops around a tile would take the registers that it needs.
#define TILE(name, vectors)                                                                      \
  static __attribute__((noinline)) void TYPED(name)(i64 depth, const matrix *a, const vector *b, \
                                                    real beta, real *c, i64 c_down, i64 rows,    \
                                                    i64 columns) {                               \
    TYPED(tile)(vectors, depth, *a, b, beta, c, c_down, rows, columns);                          \
  }
TILE(narrow_tile, 1)
TILE(wide_tile, VECTORS)

// Multiplies all rows of A by one block of B.
INLINE void TYPED(block)(int vectors, i64 m, i64 n, i64 depth, matrix a, matrix b, real beta,
                         real *c, i64 c_down, real *packed_b) {
  const int width = vectors * LANES;
  real packed_a[DEPTH * ROWS];
  for (i64 j = 0; j < n; j += width, b.at += width * b.across) {
    TYPED(pack_b)(packed_b + j * depth, b, depth, LEAST(width, n - j), width);
  }
  for (i64 i = 0; i < m; i += ROWS, a.at += ROWS * a.down) {
    i64 rows = LEAST(ROWS, m - i);
    matrix strip = TYPED(pack_a)(packed_a, a, depth, rows);
    for (i64 j = 0; j < n; j += width) {
      (vectors == 1 ? TYPED(narrow_tile) : TYPED(wide_tile))(
          depth, &strip, (const vector *)(packed_b + j * depth), beta, c + i * c_down + j, c_down,
          rows, LEAST(width, n - j));
    }
  }
}

// C = BᵀB + beta C, for a narrow B. The tiles on the diagonal and below it are summed in the second
// half of the workspace, in which they are all whole, and then go to both sides of C.
static void TYPED(narrow_square)(i64 n, i64 k, const real *b, real beta, real *c, real *packed) {
  const int width = VECTORS * LANES;
  const i64 stride = (n + width - 1) / width * width;
  real *sums = packed + DEPTH / 2 * BLOCK_ROW_BYTES / sizeof(real);
  for (i64 p = 0; p < k; p += SQUARE_DEPTH) {
    const i64 depth = LEAST(SQUARE_DEPTH, k - p);
    for (i64 j = 0; j < n; j += width) {
      TYPED(pack_b)
      (packed + j * depth, (matrix){b + p * n + j, n, 1}, depth, LEAST(width, n - j), width);
    }
    for (i64 i = 0; i < n; i += ROWS) {
      real packed_a[SQUARE_DEPTH * ROWS];
      matrix strip = {b + p * n + i, 1, n};
      if (n - i < ROWS) strip = TYPED(pack_a)(packed_a, strip, depth, n - i);
      for (i64 j = 0; j < LEAST(i + ROWS, n); j += width) {
        TYPED(wide_tile)
        (depth, &strip, (const vector *)(packed + j * depth), p > 0, sums + i * stride + j, stride,
         ROWS, width);
      }
    }
  }
  for (i64 i = 0; i < n; i++, c += n) {
    for (i64 j = 0; j < n; j++) {
      real sum = j <= i ? sums[i * stride + j] : sums[j * stride + i];
      c[j] = beta == 0 ? sum : sum + beta * c[j];
    }
  }
}

// c = A x + beta c, for a vector x. Packing would cost more than the arithmetic.
static void TYPED(matrix_times_vector)(i64 m, i64 k, matrix a, const real *x, real beta,
                                       real *restrict c) {
  for (; m > RUN; m -= RUN, a.at += RUN * a.down, c += RUN) {
    TYPED(matrix_times_vector)(RUN, k, a, x, beta, c);
  }
  if (beta != 1) {
    for (i64 i = 0; i < m; i++) c[i] = beta == 0 ? 0 : beta * c[i];
  }
  if (a.across == 1 && k > 1) {
    i64 i = 0;
    for (; i + 4 <= m; i += 4) {
      const real *row = a.at + i * a.down;
      real s0 = 0, s1 = 0, s2 = 0, s3 = 0;
      SUMMING(s0, s1, s2, s3)
      for (i64 p = 0; p < k; p++) {
        s0 += row[p] * x[p];
        s1 += row[p + a.down] * x[p];
        s2 += row[p + 2 * a.down] * x[p];
        s3 += row[p + 3 * a.down] * x[p];
      }
      c[i] += s0, c[i + 1] += s1, c[i + 2] += s2, c[i + 3] += s3;
    }
    for (; i < m; i++) {
      real sum = 0;
      SUMMING(sum)
      for (i64 p = 0; p < k; p++) sum += a.at[i * a.down + p] * x[p];
      c[i] += sum;
    }
    return;
  }
  i64 p = 0;
  for (; p + 4 <= k; p += 4) {
    const real *column = a.at + p * a.across;
    for (i64 i = 0; i < m; i++) {
      c[i] += x[p] * column[i] + x[p + 1] * column[i + a.across] +
              x[p + 2] * column[i + 2 * a.across] + x[p + 3] * column[i + 3 * a.across];
    }
  }
  for (; p < k; p++) {
    for (i64 i = 0; i < m; i++) c[i] += x[p] * a.at[p * a.across + i];
  }
}

// C += A B, where A's rows and B's three columns are long runs in memory, as in L-BFGS.
static void TYPED(three_dots)(i64 m, i64 k, matrix a, matrix b, real *c) {
  for (i64 start = 0; start < k; start += RUN) {
    const real *x = b.at + start;
    i64 length = LEAST(RUN, k - start);
    for (i64 i = 0; i < m; i += 2) {
      i64 other = LEAST(i + 1, m - 1);
      const real *u = a.at + i * a.down + start, *v = a.at + other * a.down + start;
      real u0 = 0, u1 = 0, u2 = 0, v0 = 0, v1 = 0, v2 = 0;
      SUMMING(u0, u1, u2, v0, v1, v2)
      for (i64 p = 0; p < length; p++) {
        real x0 = x[p], x1 = x[p + b.across], x2 = x[p + 2 * b.across];
        u0 += u[p] * x0, u1 += u[p] * x1, u2 += u[p] * x2;
        v0 += v[p] * x0, v1 += v[p] * x1, v2 += v[p] * x2;
      }
      c[3 * i] += u0, c[3 * i + 1] += u1, c[3 * i + 2] += u2;
      if (other > i) c[3 * other] += v0, c[3 * other + 1] += v1, c[3 * other + 2] += v2;
    }
  }
}

#include "real_gemm_narrow.h"

// One stride of each matrix is 1, and the other is its length that way.
KERNEL(TYPED(gemm), i64 m; i64 n; i64 k; matrix a; matrix b; double beta; real *c; real *workspace;) {
  if (a.n == 1) {
    TYPED(matrix_times_vector)(a.m, a.k, a.a, a.b.at, (real)a.beta, a.c);
    return;
  } else if (a.m == 1) {
    matrix transposed = {a.b.at, a.b.across, a.b.down};
    TYPED(matrix_times_vector)(a.n, a.k, transposed, a.a.at, (real)a.beta, a.c);
    return;
  } else if (a.n == 3 && a.a.across == 1 && a.b.down == 1 && a.beta == 1) {
    TYPED(three_dots)(a.m, a.k, a.a, a.b, a.c);
    return;
  } else if (a.a.at == a.b.at && a.m == a.n && a.n <= SQUARE_COLUMNS && a.a.down == 1 &&
             a.a.across == a.n && a.b.down == a.n && a.b.across == 1) {
    TYPED(narrow_square)(a.n, a.k, a.b.at, (real)a.beta, a.c, a.workspace);
    return;
  } else if (TYPED(multiply_if_narrow)(a.m, a.n, a.k, a.a, a.b, (real)a.beta, a.c, a.workspace)) {
    return;
  }
  const i64 block_columns = BLOCK_ROW_BYTES / sizeof(real);
  const i64 passes = (a.k + DEPTH - 1) / DEPTH;
  const i64 even_depth = (a.k + passes - 1) / passes;
  for (i64 j = 0; j < a.n; j += block_columns) {
    i64 n = LEAST(block_columns, a.n - j);
    for (i64 p = 0; p < a.k; p += even_depth) {
      i64 depth = LEAST(even_depth, a.k - p);
      matrix left = {a.a.at + p * a.a.across, a.a.down, a.a.across};
      matrix right = {a.b.at + p * a.b.down + j * a.b.across, a.b.down, a.b.across};
      real beta = p == 0 ? (real)a.beta : 1;
      if (n <= LANES) {
        TYPED(block)(1, a.m, n, depth, left, right, beta, a.c + j, a.n, a.workspace);
      } else {
        TYPED(block)(VECTORS, a.m, n, depth, left, right, beta, a.c + j, a.n, a.workspace);
      }
    }
  }
}

#undef vector
#undef matrix
#undef LANES
#undef TILE
