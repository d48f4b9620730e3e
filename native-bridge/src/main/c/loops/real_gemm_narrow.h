// Products whose C has only a few columns, such as one for each class. A tile of whole vectors
// across C would be partly empty, so here the vectors run along A's rows in memory.

#define TILE_LONG 3
#define TILE_COLUMNS 4
#define WORKSPACE_REALS (DEPTH * BLOCK_ROW_BYTES / (i64)sizeof(real))

// Shares C's columns evenly among the fewest tiles. `columns` becomes a constant in `call`.
#define EACH_TILE(j, n, call)                                                          \
  for (i64 j = 0, tiles = ((n) + TILE_COLUMNS - 1) / TILE_COLUMNS; j < (n); tiles--) { \
    const i64 share = ((n)-j + tiles - 1) / tiles;                                     \
    if (share == 4) {                                                                  \
      call(4);                                                                         \
    } else if (share == 3) {                                                           \
      call(3);                                                                         \
    } else {                                                                           \
      call(2);                                                                         \
    }                                                                                  \
    j += share;                                                                        \
  }

// Adds the dot products of up to TILE_LONG rows with some packed columns.
INLINE void TYPED(dot_tile)(int columns, i64 depth, matrix a, i64 rows, const real *b, real *c,
                            i64 c_down, i64 ahead) {
  const real *row[TILE_LONG];
  for (int i = 0; i < TILE_LONG; i++) row[i] = a.at + LEAST(i, rows - 1) * a.down;
  vector sums[TILE_LONG][TILE_COLUMNS] = {0};
  i64 p = 0;
  for (; p + LANES <= depth; p += LANES) {
    __builtin_prefetch(a.at + ahead + p);
    UNROLLED
    for (int j = 0; j < columns; j++) {
      const vector factor = *(const vector *)(b + j * depth + p);
      UNROLLED
      for (int i = 0; i < TILE_LONG; i++) sums[i][j] += *(const vector *)(row[i] + p) * factor;
    }
  }
  UNROLLED
  for (int i = 0; i < TILE_LONG; i++) {
    UNROLLED
    for (int j = 0; j < columns; j++) {
      real sum = 0;
      for (int lane = 0; lane < LANES; lane++) sum += sums[i][j][lane];
      for (i64 rest = p; rest < depth; rest++) sum += row[i][rest] * b[j * depth + rest];
      if (i < rows) c[i * c_down + j] += sum;
    }
  }
}

// C += A B, for a row-major A.
static void TYPED(narrow_product)(i64 m, i64 n, i64 k, matrix a, matrix b, real *c, real *packed) {
  for (i64 first = 0; first < k; first += WORKSPACE_REALS / n) {
    const i64 depth = LEAST(WORKSPACE_REALS / n, k - first);
    for (i64 p = 0; p < depth; p++) {
      for (i64 j = 0; j < n; j++) packed[j * depth + p] = b.at[(first + p) * b.down + j * b.across];
    }
    for (i64 i = 0; i < m; i += TILE_LONG) {
      const matrix strip = {a.at + i * a.down + first, a.down, 1};
      // Each tile fetches one of the next strip's rows.
      i64 fetched = TILE_LONG;
#define DOT_TILE(columns)                                                                \
  TYPED(dot_tile)                                                                        \
  (columns, depth, strip, LEAST(TILE_LONG, m - i), packed + j * depth, c + i * n + j, n, \
   fetched++ * a.down)
      EACH_TILE(j, n, DOT_TILE)
#undef DOT_TILE
    }
  }
}

// Adds to TILE_LONG vectors of each of some rows of C's transpose.
INLINE void TYPED(outer_tile)(int columns, i64 depth, matrix a, matrix b, real *c, i64 c_down) {
  vector sums[TILE_COLUMNS][TILE_LONG];
  UNROLLED
  for (int j = 0; j < columns; j++) {
    UNROLLED
    for (int v = 0; v < TILE_LONG; v++) sums[j][v] = ((const vector *)(c + j * c_down))[v];
  }
  for (i64 p = 0; p < depth; p++, a.at += a.across, b.at += b.down) {
    __builtin_prefetch(a.at + 3 * TILE_LONG * LANES);
    UNROLLED
    for (int j = 0; j < columns; j++) {
      UNROLLED
      for (int v = 0; v < TILE_LONG; v++) sums[j][v] += ((const vector *)a.at)[v] * b.at[j];
    }
  }
  UNROLLED
  for (int j = 0; j < columns; j++) {
    UNROLLED
    for (int v = 0; v < TILE_LONG; v++) ((vector *)(c + j * c_down))[v] = sums[j][v];
  }
}

// C += A B, for a transposed A of at least one tile's rows, and a row-major B. C's transpose is
// summed in the workspace. The last tile overlaps the one before, and has sums of its own.
static void TYPED(narrow_transposed_product)(i64 m, i64 n, i64 k, matrix a, matrix b, real *c,
                                             real *sums) {
  const i64 tile = TILE_LONG * LANES, most = WORKSPACE_REALS / n / tile * tile;
  for (i64 first = 0; first < m; first += most) {
    const i64 rows = LEAST(most, m - first), stride = (rows + tile - 1) / tile * tile;
    memset(sums, 0, n * stride * sizeof(real));
    for (i64 p = 0; p < k; p += NARROW_DEPTH) {
      for (i64 i = 0; i < rows; i += tile) {
        const matrix strip = {a.at + p * a.across + first + LEAST(i, rows - tile), 1, a.across};
#define OUTER_TILE(columns)                                                                \
  TYPED(outer_tile)                                                                        \
  (columns, LEAST(NARROW_DEPTH, k - p), strip, (matrix){b.at + p * b.down + j, b.down, 1}, \
   sums + j * stride + i, stride)
        EACH_TILE(j, n, OUTER_TILE)
#undef OUTER_TILE
      }
    }
    for (i64 i = 0; i < rows; i++) {
      const i64 at = i < stride - tile ? i : i + stride - rows;
      for (i64 j = 0; j < n; j++) c[(first + i) * n + j] += sums[j * stride + at];
    }
  }
}

// Returns 0, and leaves C as it is, for a product that the general tiles suit better.
static int TYPED(multiply_if_narrow)(i64 m, i64 n, i64 k, matrix a, matrix b, real beta, real *c,
                                     real *workspace) {
  const int dots = a.across == 1 && k >= 2 * NARROW_VECTORS * LANES && m >= NARROW_ROWS;
  const int outer = a.down == 1 && b.across == 1 && m >= NARROW_VECTORS * LANES && k >= NARROW_ROWS;
  if (n > NARROW_COLUMNS || n == LANES || n % (VECTORS * LANES) == 0 || !(dots || outer)) return 0;
  if (beta != 1) {
    for (i64 i = 0; i < m * n; i++) c[i] = beta == 0 ? 0 : beta * c[i];
  }
  (dots ? TYPED(narrow_product) : TYPED(narrow_transposed_product))(m, n, k, a, b, c, workspace);
  return 1;
}

#undef TILE_LONG
#undef TILE_COLUMNS
#undef WORKSPACE_REALS
#undef EACH_TILE
