// Arithmetic on whole tensors. TensorKernels.java declares each kernel.

KERNEL(TYPED(combine), i64 n; double alpha; const real *x; double beta; real *y;) {
  real alpha = (real)a.alpha, beta = (real)a.beta;
  if (beta == 0) {
    EACH (i, a.n) a.y[i] = alpha * a.x[i];
  } else {
    EACH (i, a.n) a.y[i] = alpha * a.x[i] + beta * a.y[i];
  }
}

KERNEL(TYPED(scale), i64 n; double factor; real *y;) {
  EACH (i, a.n) a.y[i] *= (real)a.factor;
}

KERNEL(TYPED(multiply_elements), i64 n; const real *x; const real *y; real *product;) {
  EACH (i, a.n) a.product[i] = a.x[i] * a.y[i];
}

KERNEL(TYPED(add_scaled), i64 n; const real *x; double factor; const real *y; real *sum;) {
  EACH (i, a.n) a.sum[i] = a.x[i] + (real)a.factor * a.y[i];
}

KERNEL(TYPED(fill), i64 n; double value; real *y;) {
  EACH (i, a.n) a.y[i] = (real)a.value;
}

KERNEL(TYPED(dot), i64 n; const real *x; const real *y; double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) sum += (double)a.x[i] * (double)a.y[i];
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(gather_rows), i64 rows; i64 columns; const real *from; i64 from_rows;
       const int *indices; real *to;) {
  EACH_ROW (r, a.rows) {
    i64 index = a.indices[r];
    real *to = a.to + r * a.columns;
    if (r + 1 < a.rows) {
      PREFETCH(a.from + a.indices[r + 1] * a.columns, a.columns);
    }
    if (index < 0 || index >= a.from_rows) {
      EACH_COLUMN (c, a.columns) to[c] = (real)__builtin_nan("");
    } else {
      EACH_COLUMN (c, a.columns) to[c] = a.from[index * a.columns + c];
    }
  }
}

KERNEL(TYPED(from_float64), i64 n; const double *x; real *y;) {
  EACH (i, a.n) a.y[i] = (real)a.x[i];
}

KERNEL(TYPED(to_float64), i64 n; const real *x; double beta; double *y;) {
  if (a.beta == 0) {
    EACH (i, a.n) a.y[i] = a.x[i];
  } else {
    EACH (i, a.n) a.y[i] = a.x[i] + a.beta * a.y[i];
  }
}
