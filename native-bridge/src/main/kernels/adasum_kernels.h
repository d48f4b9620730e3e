// Adasum of one pair of tensors. AdasumKernels.java declares each kernel.

KERNEL(TYPED(pair_sums), i64 n; const stored *lower; const stored *upper; double *totals;) {
  double dot = 0, lower_square = 0, upper_square = 0;
  SUMMING(dot, lower_square, upper_square)
  EACH (i, a.n) {
    double lower = WIDEN(a.lower[i]), upper = WIDEN(a.upper[i]);
    dot += lower * upper;
    lower_square += lower * lower;
    upper_square += upper * upper;
  }
  double sums[3] = {dot, lower_square, upper_square};
  add_to_totals(a.totals, sums, 3);
}

// The guard is Horovod's: the square root of the least normal double.
INLINE wide TYPED(coefficient)(double dot, double square) {
  return (wide)(square < 0x1p-511 ? 1 : 1 - dot / square / 2);
}

KERNEL(TYPED(combine_pair), i64 n; const double *totals; i64 mine_is_upper; const stored *theirs;
       stored *mine;) {
  wide my_part = TYPED(coefficient)(a.totals[0], a.totals[1 + a.mine_is_upper]);
  wide their_part = TYPED(coefficient)(a.totals[0], a.totals[2 - a.mine_is_upper]);
  EACH (i, a.n) a.mine[i] = NARROW(my_part * WIDEN(a.mine[i]) + their_part * WIDEN(a.theirs[i]));
}
