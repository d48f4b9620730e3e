// The L1 penalty, as OWL-QN handles it. OrthantKernels.java declares each kernel.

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
