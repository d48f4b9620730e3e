// The distances of K-means, in float64 only. KMeansKernels.java declares each kernel.
#pragma once

// Rows are compressed if they have `starts`. With `unit`, each counts as divided by its length.
#define FIRST_ENTRY(r) (a.starts ? a.starts[r] : (r)*a.columns)

// A warp takes a row.
#define ROWS_IN_BLOCK (BLOCK_THREADS / WARP_THREADS)
#define TEAM TEAM_THREADS(WARP_THREADS)
#define EACH_WARP_ROW(r)                                         \
  EACH_ROW (group, (a.rows + ROWS_IN_BLOCK - 1) / ROWS_IN_BLOCK) \
    EACH_TEAM (member, ROWS_IN_BLOCK, TEAM)                      \
      for (i64 r = group * ROWS_IN_BLOCK + member, once = r < a.rows; once; once = 0)

KERNEL(squared_norms, i64 rows; i64 columns; const int *starts; const double *values;
       double *norms;) {
  EACH_WARP_ROW (r) {
    const i64 first = FIRST_ENTRY(r), end = FIRST_ENTRY(r + 1);
    double sum = 0;
    SUMMING(sum)
    for (i64 e = first + LANE(TEAM); e < end; e += TEAM) sum += a.values[e] * a.values[e];
    sum = sum_over_team(sum, TEAM);
    if (LANE(TEAM) == 0) a.norms[r] = sum;
  }
}

KERNEL(divide_by_lengths, i64 n; const double *weights; const double *norms; double *factors;) {
  EACH (i, a.n) a.factors[i] = a.weights[i] * (1 / sqrt_f64(a.norms[i]));
}

KERNEL(sparse_center_products, i64 rows; const int *starts; const int *indices;
       const double *values; i64 k; const double *by_column; double *products;) {
  EACH_MATRIX_ROW (r, a.rows, a.k) {
    double *products = a.products + r * a.k;
    EACH_MATRIX_COLUMN (j, a.k) products[j] = 0;
    for (int e = a.starts[r], end = a.starts[r + 1]; e < end; e++) {
      const double value = a.values[e], *column = a.by_column + a.indices[e] * a.k;
      EACH_MATRIX_COLUMN (j, a.k) products[j] += value * column[j];
    }
  }
}

KERNEL(loosen_bounds, i64 rows; i64 k; const double *moves; double rounding; const double *squares;
       double *bounds; double *total;) {
  double open = 0;
  EACH_MATRIX_ROW (r, a.rows, a.k) {
    const double square = a.squares[r];
    double *bounds = a.bounds + r * a.k;
    SUMMING(open)
    EACH_MATRIX_COLUMN (j, a.k) {
      const double lowered = bounds[j] - a.moves[j] * (1 + a.rounding);
      const double bound = lowered > 0 ? lowered : 0;
      bounds[j] = bound;
      open += bound * bound <= square ? 1.0 : 0.0;
    }
  }
  add_to_totals(a.total, &open, 1);
}

// Four sums, since a CPU would wait for each addition to one.
INLINE double dense_square(const double *x, double scale, const double *center, i64 columns) {
#define SQUARE_AT(c) ((scale * x[c] - center[c]) * (scale * x[c] - center[c]))
  const i64 quarter = columns / 16 * 4;
  double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
  SUMMING(s0, s1, s2, s3)
  ROLLED
  for (i64 c = LANE(TEAM); c < quarter; c += TEAM) {
    s0 += SQUARE_AT(c);
    s1 += SQUARE_AT(c + quarter);
    s2 += SQUARE_AT(c + 2 * quarter);
    s3 += SQUARE_AT(c + 3 * quarter);
  }
  ROLLED
  for (i64 c = 4 * quarter + LANE(TEAM); c < columns; c += TEAM) s0 += SQUARE_AT(c);
  return sum_over_team((s0 + s1) + (s2 + s3), TEAM);
#undef SQUARE_AT
}

// The centre's columns that the row lacks count as its squared norm less the others. That may
// cancel, so it is taken in twice the precision: `rest` and its rounding `error`.
INLINE double sparse_square(const double *x, const int *indices, i64 length, double scale,
                            const double *center, double rest, double error) {
  double sum = 0;
  ROLLED
  for (i64 e = 0; e < length; e++) {
    const double c = center[indices[e]], apart = scale * x[e] - c, less = rest - c * c;
    error += (rest - less) - c * c;
    rest = less;
    sum += apart * apart;
  }
  return sum + (rest + error > 0 ? rest + error : 0);
}

// What turns a row's product with a centre into a lower bound on their squared distance.
struct row_terms {
  const double *center_norms;
  double norm, scale, rounding;
};

INLINE double square_bound(struct row_terms row, const double *products, i64 j) {
  const double square =
      (1 - row.rounding) * (row.norm + row.center_norms[j]) - 2 * row.scale * products[j];
  return square > 0 ? square : 0;
}

// Gives the centre with the least bound, the first of equals. `next` gets a bound on the squared
// distance of every other centre, of those that this lane looks at.
INLINE int least_bound(struct row_terms row, const double *products, int k, double *next) {
  double least = __builtin_inf(), second = least;
  int at = 0;
  ROLLED
  for (int from = LANE(TEAM); from < k; from += READ_AHEAD * TEAM) {
    double squares[READ_AHEAD];
    UNROLLED
    for (int i = 0; i < READ_AHEAD; i++) {
      squares[i] = square_bound(row, products, from + i * TEAM < k ? from + i * TEAM : from);
    }
    UNROLLED
    for (int i = 0; i < READ_AHEAD; i++) {
      if (from + i * TEAM >= k || !(squares[i] < second)) continue;
      second = squares[i] < least ? least : squares[i];
      if (squares[i] < least) least = squares[i], at = from + i * TEAM;
    }
  }
  const double of_team = -max_over_team(-least, TEAM);
  const int first = (int)-max_over_team(-(double)(least == of_team ? at : k), TEAM);
  *next = at == first ? second : least;
  return first;
}

// Each lane reads and writes only its own bounds.
LONG_KERNEL(3, nearest_centers, i64 rows; i64 columns; const int *starts; const int *indices;
       const double *values; const double *norms; i64 unit; i64 k; const double *centers;
       const double *center_norms; const double *norm_errors; double rounding; i64 guessed;
       i64 keeps; double *bounds; int *nearest; double *squares;) {
  const int lane = LANE(TEAM), k = (int)a.k;
#define SQUARE_TO(j)                                                                        \
  (a.starts ? sparse_square(a.values + first, a.indices + first, length, scale,             \
                            a.centers + (j)*a.columns, a.center_norms[j], a.norm_errors[j]) \
            : dense_square(a.values + first, scale, a.centers + (j)*a.columns, a.columns))
  EACH_WARP_ROW (r) {
    const i64 first = FIRST_ENTRY(r), length = FIRST_ENTRY(r + 1) - first;
    const double scale = a.unit ? 1 / sqrt_f64(a.norms[r]) : 1;
    double *bounds = a.bounds + r * k, next = 0;
    const struct row_terms row = {a.center_norms, a.unit ? 1 : a.norms[r], scale, a.rounding};
    const int guess =
        a.guessed ? of_lane(lane == 0 ? a.nearest[r] : 0, 0) : least_bound(row, bounds, k, &next);
    if (a.keeps && !a.guessed) {
      INDEPENDENT
      for (i64 j = lane; j < k; j += TEAM) bounds[j] = sqrt_f64(square_bound(row, bounds, j));
    }
    int nearest = guess;
    double least = SQUARE_TO(guess), limit = sqrt_f64(least);
    if (a.keeps && (guess & (TEAM - 1)) == lane) bounds[guess] = limit;
    limit *= 1 + a.rounding;
    const int any_open = first_lane_where(!(sqrt_f64(next) > limit)) >= 0;
    for (int from = 0; any_open && from < k; from += TEAM) {
      const int own = from + lane;
      int waits = own < k && own != guess;
      const double mine = !waits    ? 0
                          : a.keeps ? bounds[own]
                                    : sqrt_f64(square_bound(row, bounds, own));
      for (int owner; (owner = first_lane_where(waits && !(mine > limit))) >= 0;) {
        const int j = from + owner;
        const double square = SQUARE_TO(j), distance = sqrt_f64(square);
        waits &= lane != owner;
        if (a.keeps && lane == owner) bounds[j] = distance;
        if (square < least || (square == least && j < nearest)) {
          nearest = j, least = square, limit = distance * (1 + a.rounding);
        }
      }
    }
    if (lane == 0) a.nearest[r] = nearest, a.squares[r] = least;
  }
#undef SQUARE_TO
}

#undef FIRST_ENTRY
#undef ROWS_IN_BLOCK
#undef TEAM
#undef EACH_WARP_ROW
