// Bounds on a solver's elements. BoundKernels.java declares each kernel.

KERNEL(TYPED(bounded_step), i64 n; const real *lower; const real *upper; const real *x;
       const real *gradient; const real *direction; double length; real *to; double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) {
    real x = a.x[i], lower = a.lower[i], upper = a.upper[i], slope = a.gradient[i];
    int held = ((x <= lower) & (slope >= 0)) | ((x >= upper) & (slope <= 0));
    real moved = x + (real)a.length * a.direction[i];
    moved = held ? x : moved;
    moved = moved < lower ? lower : moved;
    moved = moved > upper ? upper : moved;
    a.to[i] = moved;
    sum += slope * (moved - x);
  }
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(project_gradient), i64 n; const real *lower; const real *upper; const real *x;
       const real *gradient; const real *last_x; const real *last_gradient; const real *direction;
       real *projected; real *baseline; double *total;) {
  double sum = 0;
  SUMMING(sum)
  EACH (i, a.n) {
    real x = a.x[i], slope = a.gradient[i], last_slope = a.last_gradient[i];
    real along = slope * a.direction[i];
    int at_lower = x <= a.lower[i], at_upper = x >= a.upper[i];
    int held = (at_lower & (slope >= 0)) | (at_upper & (slope <= 0));
    int on_bound = at_lower | at_upper, stayed = on_bound & (x == a.last_x[i]);
    a.projected[i] = held ? 0 : slope;
    a.baseline[i] = stayed ? slope : last_slope;
    sum += on_bound ? 0 : along;
  }
  add_to_totals(a.total, &sum, 1);
}
