// Losses and their gradients. LossKernels.java declares each kernel.

#ifndef MARGIN_FORMULAS
#define MARGIN_FORMULAS
// FormulaLoss.java has the same numbers.
enum { LOGISTIC, HINGE, SQUARED };

// Gives the loss at one margin, and its slope.
INLINE double loss_at(i64 formula, double margin, double label, double *slope) {
  if (formula == LOGISTIC) {
    const double small = exp_f64(margin < 0 ? margin : -margin);
    *slope = (margin < 0 ? small : 1) / (1 + small) - label;
    return log_f64(1 + small) + ((margin < 0 ? 0 : margin) - label * margin);
  }
  if (formula == HINGE) {
    const double gap = 1 - (2 * label - 1) * margin;
    *slope = gap > 0 ? 1 - 2 * label : 0;
    return gap > 0 ? gap : 0;
  }
  *slope = margin - label;
  return 0.5 * *slope * *slope;
}
#endif

// A row of weight 0 has no effect.
#define MARGIN_LOSS(name, formula)                                   \
  KERNEL(TYPED(name), i64 n; const real *offset; const real *labels; const real *weights; \
         double scale; real *z; double *total;) {                    \
    double sum = 0, offset = a.offset[0];                            \
    SUMMING(sum)                                                     \
    EACH (i, a.n) {                                                  \
      double weight = a.scale * a.weights[i], slope;                 \
      double margin = weight > 0 ? a.z[i] + offset : 0;              \
      sum += weight * loss_at(formula, margin, a.labels[i], &slope); \
      a.z[i] = (real)(weight * slope);                               \
    }                                                                \
    add_to_totals(a.total, &sum, 1);                                 \
  }

MARGIN_LOSS(logistic_loss, LOGISTIC)
MARGIN_LOSS(hinge_loss, HINGE)
MARGIN_LOSS(squared_loss, SQUARED)
#undef MARGIN_LOSS

// A block copies a tile of whole rows to shared memory, and takes both their margins and their
// slopes from there. So it reads the rows once, where two products would read them twice. The model
// and each stripe's slopes end with the intercept's.
LONG_KERNEL(4, TYPED(dense_loss), i64 stripes; i64 rows; i64 columns; i64 tile_rows; i64 threads_in_dot;
       i64 formula; const real *x; const real *model; const real *labels; const real *weights;
       double scale; real *slopes; double *total;) {
  // FormulaLoss.java has the first two too.
  enum { TILE_BYTES = 32768, MIN_TILE_ROWS = 4, THREADS = TEAM_THREADS(BLOCK_THREADS) };
  SHARED real tile[TILE_BYTES / sizeof(real)], of_row[BLOCK_THREADS];
  SHARED real of_team[TILE_BYTES / sizeof(real) / MIN_TILE_ROWS];
  const int columns = (int)a.columns, thread = LANE(BLOCK_THREADS);
  const int in_dot = TEAM_THREADS((int)a.threads_in_dot);
  const int threads = row_threads(columns), teams = THREADS / threads, team = thread / threads;
  double loss = 0;
  EACH_ROW (stripe, a.stripes) {
    BARRIER();
    ROLLED
    for (int at = thread; at < teams * columns; at += THREADS) of_team[at] = 0;
    double of_intercept = 0;
    for (i64 first = stripe * a.tile_rows; first < a.rows; first += a.stripes * a.tile_rows) {
      const int rows = (int)(a.rows - first < a.tile_rows ? a.rows - first : a.tile_rows);
      const int length = rows * columns;
      const real *x = a.x + first * columns;
      BARRIER();
      ROLLED
      for (int from = thread; from < length; from += 2 * READ_AHEAD * THREADS) {
        real read[2 * READ_AHEAD];
        UNROLLED
        for (int j = 0; j < 2 * READ_AHEAD; j++) {
          read[j] = from + j * THREADS < length ? x[from + j * THREADS] : 0;
        }
        UNROLLED
        for (int j = 0; j < 2 * READ_AHEAD; j++) tile[from + j * THREADS] = read[j];
      }
      BARRIER();
      ROLLED
      EACH_TEAM (r, rows, in_dot) {
        real dot = 0;
        _Pragma("GCC unroll 4") for (int c = r < rows ? LANE(in_dot) : columns; c < columns;
                                     c += in_dot) {
          dot += tile[r * columns + c] * a.model[c];
        }
        dot = (real)sum_over_team(dot, in_dot);
        if (r < rows && LANE(in_dot) == 0) of_row[r] = dot;
      }
      BARRIER();
      ROLLED
      EACH_COLUMN (r, rows) {
        double weight = a.scale * a.weights[first + r], label = a.labels[first + r], slope;
        double margin = weight > 0 ? (double)of_row[r] + a.model[columns] : 0;
        loss += weight * loss_at(a.formula, margin, label, &slope);
        of_intercept += weight * slope;
        of_row[r] = (real)(weight * slope);
      }
      BARRIER();
      ROLLED
      for (int c = LANE(threads); c < columns; c += threads) {
        real sum = 0;
        _Pragma("GCC unroll 4") for (int r = team; r < rows; r += teams) {
          sum += of_row[r] * tile[r * columns + c];
        }
        of_team[team * columns + c] += sum;
      }
    }
    real *slopes = a.slopes + stripe * (columns + 1);
    of_intercept = sum_over_block(of_intercept);
    if (FIRST_THREAD) slopes[columns] = (real)of_intercept;
    ROLLED
    EACH_COLUMN (c, columns) {
      real sum = 0;
      ROLLED
      for (int other = 0; other < teams; other++) sum += of_team[other * columns + c];
      slopes[c] = sum;
    }
  }
  add_to_totals(a.total, &loss, 1);
}

KERNEL(TYPED(softmax_loss), i64 rows; i64 columns; const real *bias; const real *labels;
       const real *weights; double scale; real *z; double *total; i64 threads;) {
#ifdef ON_GPU
  // `threads` share a row: a team, or the block. Each keeps its first logits in registers, so only
  // the part of a row past KEPT * BLOCK_THREADS is read twice.
  enum { KEPT = 8 };
  SHARED real weights[BLOCK_THREADS], labels[BLOCK_THREADS];
  const int threads = (int)a.threads, rows_at_once = BLOCK_THREADS / threads;
  const bool whole_block = threads == BLOCK_THREADS;
  const real none = -(real)__builtin_inf();
  double loss = 0;
  for (i64 first = (i64)blockIdx.x * rows_at_once; first < a.rows;
       first += (i64)gridDim.x * rows_at_once) {
    BARRIER();
    if ((int)threadIdx.x < rows_at_once && first + threadIdx.x < a.rows) {
      weights[threadIdx.x] = a.weights[first + threadIdx.x];
      labels[threadIdx.x] = a.labels[first + threadIdx.x];
    }
    BARRIER();
    const int team = threadIdx.x / threads;
    const i64 r = first + team;
    const int columns = r < a.rows ? (int)a.columns : 0;
    const real weight = columns ? (real)a.scale * weights[team] : 0;
    const real label = columns ? labels[team] : 0;
    real *z = a.z + r * a.columns;
    // A block starts before its row, so that its warps' reads are aligned.
    const int start = LANE(threads) - (whole_block ? (int)(r * a.columns % WARP_THREADS) : 0);
#define LOGIT(c) (weight > 0 ? z[c] + a.bias[c] : 0)
#define EACH_KEPT(j, c)                                   \
  UNROLLED                                                \
  for (int j = 0, c = start; j < KEPT; j++, c += threads) \
    if (c >= 0 && c < columns)
#define EACH_OTHER(c) for (int c = start + KEPT * threads; c < columns; c += threads)
    real kept[KEPT], largest = none, at_label = 0, sum = 0;
    bool has_label = false;
    EACH_KEPT (j, c) {
      kept[j] = LOGIT(c);
      largest = kept[j] > largest ? kept[j] : largest;
      if ((real)c == label) has_label = true, at_label = kept[j];
    }
    // `sum` is of the others' exponentials, relative to this thread's largest so far.
    EACH_OTHER (c) {
      real logit = LOGIT(c);
      real ratio = TYPED(exp)(logit > largest ? largest - logit : logit - largest);
      sum = logit > largest ? sum * ratio + 1 : sum + ratio;
      largest = logit > largest ? logit : largest;
      if ((real)c == label) has_label = true, at_label = logit;
    }
    const real top =
        (real)(whole_block ? max_over_block(largest) : max_over_team(largest, threads));
    if (sum != 0) sum *= TYPED(exp)(largest - top);
    EACH_KEPT (j, c) sum += kept[j] = TYPED(exp)(kept[j] - top);
    sum = (real)(whole_block ? sum_over_block(sum) : sum_over_team(sum, threads));
    EACH_KEPT (j, c) z[c] = weight * (kept[j] / sum - (real)((real)c == label));
    EACH_OTHER (c) z[c] = weight * (TYPED(exp)(LOGIT(c) - top) / sum - (real)((real)c == label));
    if (has_label) loss += weight * (log_f64(sum) + (double)(top - at_label));
    if (columns && !(label >= 0 && label < columns && label == (int)label)) {
      loss = __builtin_nan("");
    }
#undef LOGIT
#undef EACH_KEPT
#undef EACH_OTHER
  }
#else
  double loss = 0;
  EACH (r, a.rows) {
    real *z = a.z + r * a.columns, weight = (real)a.scale * a.weights[r];
    i64 best = 0;
    real at_label = (real)__builtin_nan("");
    for (i64 c = 0; c < a.columns; c++) {
      z[c] = weight > 0 ? z[c] + a.bias[c] : 0;
      if (z[c] > z[best]) best = c;
      if ((real)c == a.labels[r]) at_label = z[c];
    }
    real largest = z[best], sum = 0;
    for (i64 c = 0; c < a.columns; c++) z[c] = TYPED(exp)(z[c] - largest);
    for (i64 c = 0; c < a.columns; c++) sum += z[c];
    for (i64 c = 0; c < a.columns; c++) {
      z[c] = weight * (z[c] / sum - (real)((real)c == a.labels[r]));
    }
    loss += weight * (log_f64(sum) + (double)(largest - at_label));
  }
#endif
  add_to_totals(a.total, &loss, 1);
}
