// Linear models. LinearKernels.java declares each kernel.

KERNEL(TYPED(scale_rows), i64 rows; i64 columns; const real *factors; const real *x; real *y;) {
  EACH_ROW (r, a.rows) {
    real factor = a.factors[r];
    EACH_COLUMN (c, a.columns) a.y[r * a.columns + c] = factor * a.x[r * a.columns + c];
  }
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
