// The perceptron's activation. PerceptronKernels.java declares each kernel.

KERNEL(TYPED(bias_sigmoid), i64 rows; i64 columns; const real *bias; real *z;) {
  EACH_ROW (r, a.rows) {
    real *z = a.z + r * a.columns;
    EACH_COLUMN (c, a.columns) z[c] = 1 / (1 + TYPED(exp)(-(z[c] + a.bias[c])));
  }
}

KERNEL(TYPED(sigmoid_backward), i64 n; const real *output; real *delta;) {
  EACH (i, a.n) a.delta[i] *= a.output[i] * (1 - a.output[i]);
}
