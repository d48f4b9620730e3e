// Losses and their gradients. LossKernels.java declares each kernel.

// `loss` and `slope` are expressions in `margin` and `label`. A row of weight 0 has no effect.
#define MARGIN_LOSS(name, prelude, loss, slope)                    \
  KERNEL(TYPED(name), i64 n; const real *offset; const real *labels; const real *weights;        \
         double scale; real *z; double *total;) {                  \
    double sum = 0, offset = a.offset[0];                          \
    SUMMING(sum)                                                   \
    EACH (i, a.n) {                                                \
      double weight = a.scale * a.weights[i], label = a.labels[i]; \
      double margin = weight > 0 ? a.z[i] + offset : 0;            \
      prelude;                                                     \
      sum += weight * (loss);                                      \
      a.z[i] = (real)(weight * (slope));                           \
    }                                                              \
    add_to_totals(a.total, &sum, 1);                               \
  }

MARGIN_LOSS(logistic_loss, double small = exp_f64(margin < 0 ? margin : -margin),
            log_f64(1 + small) + ((margin < 0 ? 0 : margin) - label * margin),
            (margin < 0 ? small : 1) / (1 + small) - label)
MARGIN_LOSS(hinge_loss, double gap = 1 - (2 * label - 1) * margin, gap > 0 ? gap : 0,
            gap > 0 ? 1 - 2 * label : 0)
MARGIN_LOSS(squared_loss, double error = margin - label, 0.5 * error * error, error)
#undef MARGIN_LOSS

KERNEL(TYPED(softmax_loss), i64 rows; i64 columns; const real *bias; const real *labels;
       const real *weights; double scale; real *z; double *total; i64 threads;) {
#ifdef __CUDA__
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
#define EACH_KEPT(j, c)                                  \
  _Pragma("unroll") for (int j = 0, c = start; j < KEPT; \
                         j++, c += threads) if (c >= 0 && c < columns)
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
