// Linear models. LinearKernels.java declares each kernel.

KERNEL(TYPED(scale_rows), i64 rows; i64 columns; const real *factors; const real *x; real *y;) {
  EACH_MATRIX_ROW (r, a.rows, a.columns) {
    real factor = a.factors[r];
    EACH_MATRIX_COLUMN (c, a.columns) a.y[r * a.columns + c] = factor * a.x[r * a.columns + c];
  }
}

KERNEL(TYPED(add_multiple), i64 n; const real *factor; const real *x; real *y;) {
  const real factor = a.factor[0];
  EACH (i, a.n) a.y[i] += factor * a.x[i];
}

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

KERNEL(TYPED(huber_loss), i64 n; const real *offset; const real *labels; const real *weights;
       double scale; double epsilon; const double *sigma; real *z; double *totals;) {
  double loss = 0, sigma_slope = 0, offset = a.offset[0], sigma = a.sigma[0];
  SUMMING(loss, sigma_slope)
  EACH (i, a.n) {
    double weight = a.scale * a.weights[i], error = a.z[i] + offset - a.labels[i];
    error = weight > 0 ? error : 0;
    double slope = error / sigma;
    slope = slope < -a.epsilon ? -a.epsilon : slope;
    slope = slope > a.epsilon ? a.epsilon : slope;
    double by_sigma = 0.5 * (1 - slope * slope);
    loss += weight * (sigma * by_sigma + slope * error);
    sigma_slope += weight * by_sigma;
    a.z[i] = (real)(weight * slope);
  }
  double sums[] = {loss, sigma_slope};
  add_to_totals(a.totals, sums, 2);
}

KERNEL(TYPED(interleave), i64 rows; i64 columns; const real *x; real *y;) {
  EACH (i, a.rows) {
    for (i64 k = 0; k < a.columns; k++) a.y[i * a.columns + k] = a.x[k * a.rows + i];
  }
}

KERNEL(TYPED(deinterleave), i64 rows; i64 columns; const real *x; real *y;) {
  EACH (i, a.rows) {
    for (i64 k = 0; k < a.columns; k++) a.y[k * a.rows + i] = a.x[i * a.columns + k];
  }
}
