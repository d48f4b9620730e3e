// Linear models and their solvers over `real`. LinearKernels.java says what each kernel computes.

KERNEL(TYPED(scale_rows), i64 rows; i64 columns; const real *factors; const real *x; real *y;) {
  EACH_ROW (r, a.rows) {
    real factor = a.factors[r];
    EACH_COLUMN (c, a.columns) a.y[r * a.columns + c] = factor * a.x[r * a.columns + c];
  }
}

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

KERNEL(TYPED(penalise), i64 n; const real *scales; const real *l2; const real *x; real *gradient;
       double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) {
    real pull = a.l2[i] * a.x[i];
    sum += 0.5 * pull * a.x[i];
    a.gradient[i] = a.scales[i] * a.gradient[i] + pull;
  }
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(steepest), i64 n; const real *l1; const real *x; const real *gradient; real *steepest;
       double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) {
    real x = a.x[i], right = a.gradient[i] + a.l1[i], left = a.gradient[i] - a.l1[i];
    real at_zero = left > 0 ? left : right < 0 ? right : 0;
    a.steepest[i] = x > 0 ? right : x < 0 ? left : at_zero;
    sum += a.l1[i] * (x < 0 ? -x : x);
  }
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(orthant_step), i64 n; const real *l1; const real *x; const real *steepest;
       const real *direction; double length; real *to; double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) {
    real x = a.x[i], moved = x + (real)a.length * a.direction[i];
    real side = x != 0 ? x : -a.steepest[i];
    int stays = (a.l1[i] == 0) | ((side > 0) & (moved > 0)) | ((side < 0) & (moved < 0));
    moved = stays ? moved : 0;
    a.to[i] = moved;
    sum += a.steepest[i] * (moved - x);
  }
  add_to_totals(a.total, &sum, 1);
}

#undef MARGIN_LOSS
