// Products of sparse rows. SparseKernels.java declares each kernel.

#define SPARSE_ROWS   \
  i64 rows;           \
  const int *starts;  \
  const int *indices; \
  const real *values

// A GPU cuts the entries into tiles, whatever the rows' lengths, and a block reads its tile once,
// in order. `tile_rows` has the first row that starts in each tile or after it. The entries before
// that row's start continue an earlier row: their sum is the tile's carry, which add_carries adds
// later.
//
// With `targets`, row r is added to row targets[r] of z, or dropped if that is negative.
#define TILE_ENTRIES 1024
#define TILES           \
  i64 tiles;            \
  const int *tile_rows; \
  const int *starts;    \
  const int *targets;   \
  i64 width;            \
  real *carries;        \
  real *z

// It follows its kernel, whose arguments it takes.
struct PASTE(TYPED(tiled_product), arguments);
INLINE void TYPED(multiply_tiles)(const struct PASTE(TYPED(tiled_product), arguments) * a,
                                  int width);

KERNEL(TYPED(tiled_product), TILES; i64 entries; const int *indices; const real *values;
       const real *w;) {
  // As a constant, a width of 1 spares most of the arithmetic on indices.
  if (a.width == 1) {
    TYPED(multiply_tiles)(&a, 1);
  } else {
    TYPED(multiply_tiles)(&a, (int)a.width);
  }
}

INLINE void TYPED(multiply_tiles)(const struct PASTE(TYPED(tiled_product), arguments) * a,
                                  int width) {
  enum { THREADS = TEAM_THREADS(BLOCK_THREADS) };
  SHARED real values[TILE_ENTRIES];
  SHARED int indices[TILE_ENTRIES], bounds[BLOCK_THREADS + 1], targets[BLOCK_THREADS];
  ROLLED
  EACH_ROW (tile, a->tiles) {
    const int first = (int)tile * TILE_ENTRIES, rest = (int)a->entries - first;
    const int length = rest < TILE_ENTRIES ? rest : TILE_ENTRIES;
    // The first part is the carry, and the others are the rows that start here.
    const int carried = a->tile_rows[tile] - 1, end = a->tile_rows[tile + 1];
    BARRIER();
    ROLLED
    for (int from = LANE(BLOCK_THREADS); from < length; from += READ_AHEAD * THREADS) {
      int index[READ_AHEAD];
      real value[READ_AHEAD];
      UNROLLED
      for (int j = 0; j < READ_AHEAD; j++) {
        const int e = first + (from + j * THREADS < length ? from + j * THREADS : from);
        index[j] = a->indices[e];
        value[j] = a->values[e];
      }
      // With one column of w, the gather is spread evenly over the block too.
      UNROLLED
      for (int j = 0; j < READ_AHEAD; j++) value[j] *= width == 1 ? a->w[index[j]] : 1;
      UNROLLED
      for (int j = 0; j < READ_AHEAD; j++) {
        values[from + j * THREADS] = value[j];
        if (width != 1) indices[from + j * THREADS] = index[j];
      }
    }
    ROLLED
    for (int row = carried; row < end; row += BLOCK_THREADS) {
      const int parts = end - row < BLOCK_THREADS ? end - row : BLOCK_THREADS;
      if (row > carried) BARRIER();
      ROLLED
      for (int part = LANE(BLOCK_THREADS); part <= parts; part += THREADS) {
        const int r = row + part, bound = r == carried ? 0 : a->starts[r] - first;
        bounds[part] = bound < length ? bound : length;
        if (part < parts) targets[part] = a->targets && r > carried ? a->targets[r] : r;
      }
      BARRIER();
      int threads = TEAM_THREADS(WARP_THREADS);
      while (threads > 1 && parts * width * threads > BLOCK_THREADS) threads /= 2;
      ROLLED
      EACH_TEAM (item, parts * width, threads) {
        const int part = item / width, k = item % width;
        real sum = 0;
        if (part < parts) {
          ROLLED
          for (int e = bounds[part] + LANE(threads), to = bounds[part + 1]; e < to; e += threads) {
            sum += width == 1 ? values[e] : values[e] * a->w[(i64)indices[e] * width + k];
          }
        }
        sum = (real)sum_over_team(sum, threads);
        if (part >= parts || LANE(threads) != 0) continue;
        const i64 target = targets[part];
        if (row + part == carried) {
          a->carries[tile * width + k] = sum;
        } else if (target >= 0) {
          a->z[target * width + k] = a->targets ? a->z[target * width + k] + sum : sum;
        }
      }
    }
  }
}

// The first tile that continues a row adds the carries of all that do. So many warps share it.
KERNEL(TYPED(add_carries), TILES; i64 warps;) {
  const int width = (int)a.width, warps = (int)a.warps, threads = TEAM_THREADS(WARP_THREADS);
  EACH (thread, a.tiles * warps * threads) {
    const int warp = (int)(thread / threads);
    const i64 tile = warp / warps;
    const int row = a.tile_rows[tile] - 1;
    if (row < 0 || a.starts[row] < (tile - 1) * TILE_ENTRIES) continue;
    const i64 end = ((i64)a.starts[row + 1] + TILE_ENTRIES - 1) / TILE_ENTRIES;
    const i64 target = a.targets ? a.targets[row] : row;
    if (end <= tile || target < 0) continue;
    for (int k = warp % warps; k < width; k += warps) {
      double sum = 0;
      for (i64 t = tile + LANE(threads); t < end; t += threads) sum += a.carries[t * width + k];
      sum = sum_over_team(sum, threads);
      if (LANE(threads) == 0) a.z[target * width + k] += (real)sum;
    }
  }
}

// A CPU's one thread needs neither tiles nor columns.
#ifndef ON_GPU

// A wide model is not in the cache, so ask for the coefficients of later entries early.
#define FETCH_AHEAD(e, width) \
  __builtin_prefetch(&a.w[a.indices[(e) + 64 < entries ? (e) + 64 : (e)] * (width)])

// `width` is a constant in the call for one margin, which spares it the inner multiplications.
#define PRODUCT(width)                                                 \
  EACH (r, a.rows) {                                                   \
    for (i64 k = 0; k < (width); k++) {                                \
      real sum = 0;                                                    \
      for (int e = a.starts[r], end = a.starts[r + 1]; e < end; e++) { \
        FETCH_AHEAD(e, width);                                         \
        sum += a.values[e] * a.w[a.indices[e] * (width) + k];          \
      }                                                                \
      a.z[r * (width) + k] = sum;                                      \
    }                                                                  \
  }

// From this width on, an entry's coefficients are taken together, as vectors.
#define VECTOR_WIDTH 8

KERNEL(TYPED(sparse_product), SPARSE_ROWS; i64 width; const real *w; real *z;) {
  const int entries = a.starts[a.rows];
  if (a.width == 1) {
    PRODUCT(1)
  } else if (a.width < VECTOR_WIDTH) {
    PRODUCT(a.width)
  } else {
    EACH (r, a.rows) {
      real *restrict z = a.z + r * a.width;
      EACH (k, a.width) z[k] = 0;
      for (int e = a.starts[r], end = a.starts[r + 1]; e < end; e++) {
        const real value = a.values[e], *w = a.w + a.indices[e] * a.width;
        FETCH_AHEAD(e, a.width);
        EACH (k, a.width) z[k] += value * w[k];
      }
    }
  }
}

KERNEL(TYPED(sparse_transposed_product), SPARSE_ROWS; i64 width; const real *z; real *w;) {
  const int entries = a.starts[a.rows];
  if (a.width >= VECTOR_WIDTH) {
    EACH (r, a.rows) {
      for (int e = a.starts[r], end = a.starts[r + 1]; e < end; e++) {
        real value = a.values[e], *restrict w = a.w + a.indices[e] * a.width;
        FETCH_AHEAD(e, a.width);
        EACH (k, a.width) w[k] += a.z[r * a.width + k] * value;
      }
    }
    return;
  }
  EACH (r, a.rows) {
    for (i64 k = 0; k < a.width; k++) {
      real factor = a.z[r * a.width + k];
      for (int e = a.starts[r], end = a.starts[r + 1]; e < end; e++) {
        FETCH_AHEAD(e, a.width);
        a.w[a.indices[e] * a.width + k] += factor * a.values[e];
      }
    }
  }
}

#undef FETCH_AHEAD
#undef PRODUCT
#undef VECTOR_WIDTH
#endif

#undef SPARSE_ROWS
#undef TILES
