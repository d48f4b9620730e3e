// Kernels over `real`, included once for each precision. Kernels.java says what each computes.
// Matrices are row-major.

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
    if (index < 0 || index >= a.from_rows) {
      EACH_COLUMN (c, a.columns) to[c] = (real)__builtin_nan("");
    } else {
      EACH_COLUMN (c, a.columns) to[c] = a.from[index * a.columns + c];
    }
  }
}

KERNEL(TYPED(bias_sigmoid), i64 rows; i64 columns; const real *bias; real *z;) {
  EACH_ROW (r, a.rows) {
    real *z = a.z + r * a.columns;
    EACH_COLUMN (c, a.columns) z[c] = 1 / (1 + TYPED(exp)(-(z[c] + a.bias[c])));
  }
}

KERNEL(TYPED(sigmoid_backward), i64 n; const real *output; real *delta;) {
  EACH (i, a.n) a.delta[i] *= a.output[i] * (1 - a.output[i]);
}

KERNEL(TYPED(softmax_loss), i64 rows; i64 columns; const real *bias; const real *labels;
       const real *weights; double scale; real *z; double *total;) {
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
  add_to_totals(a.total, &loss, 1);
}

// A moment that decays into the subnormal range would slow a CPU a hundredfold.
INLINE real TYPED(flush)(real moment) {
  return moment < (real)1e-30 && moment > (real)-1e-30 ? 0 : moment;
}

KERNEL(TYPED(momentum), i64 n; double rate; double momentum; const real *gradient; real *velocity;
       real *weights;) {
  EACH (i, a.n) {
    real velocity = TYPED(flush)((real)a.momentum * a.velocity[i] + a.gradient[i]);
    a.velocity[i] = velocity;
    a.weights[i] -= (real)a.rate * velocity;
  }
}

KERNEL(TYPED(adam), i64 n; double rate; double beta1; double beta2; double epsilon;
       const real *gradient; real *mean; real *square; real *weights;) {
  real rate = (real)a.rate, epsilon = (real)a.epsilon;
  real new_mean = (real)(1 - a.beta1), new_square = (real)(1 - a.beta2);
  EACH (i, a.n) {
    real g = a.gradient[i];
    real mean = TYPED(flush)(a.mean[i] + new_mean * (g - a.mean[i]));
    real square = TYPED(flush)(a.square[i] + new_square * (g * g - a.square[i]));
    a.mean[i] = mean;
    a.square[i] = square;
    a.weights[i] -= rate * mean / (TYPED(sqrt)(square) + epsilon);
  }
}
