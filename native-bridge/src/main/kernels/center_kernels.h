// The centres of K-means, in float64 only. CenterKernels.java declares each kernel.
#pragma once

KERNEL(move_centers, i64 k; i64 columns; const double *sums; const double *weights; i64 unit;
       double *centers; double *moves;) {
  EACH_ROW (j, a.k) {
    const double weight = a.weights[j], *sums = a.sums + j * a.columns;
    double *center = a.centers + j * a.columns, scale = 1, square = 0;
    if (a.unit) {
      double norm = 0;
      EACH_COLUMN (c, a.columns) norm += (sums[c] / weight) * (sums[c] / weight);
      scale = 1 / sqrt_f64(sum_over_block(norm));
    }
    if (weight > 0 && scale < __builtin_inf()) {
      EACH_COLUMN (c, a.columns) {
        const double now = sums[c] / weight * scale;
        square += (now - center[c]) * (now - center[c]);
        center[c] = now;
      }
    }
    square = sum_over_block(square);
    if (FIRST_THREAD) a.moves[j] = sqrt_f64(square);
  }
}

// Neither is negative. What the sum loses in rounding is added to `error`.
INLINE double add_keeping_error(double x, double y, double *error) {
  const double sum = x + y;
  *error += x > y ? (x - sum) + y : (y - sum) + x;
  return sum;
}

KERNEL(measure_centers, i64 k; i64 columns; const double *centers; double *norms;
       double *norm_errors;) {
  SHARED double sums[BLOCK_THREADS], errors[BLOCK_THREADS];
  EACH_ROW (j, a.k) {
    const double *center = a.centers + j * a.columns;
    double sum = 0, error = 0;
    EACH_COLUMN (c, a.columns) sum = add_keeping_error(sum, center[c] * center[c], &error);
    BARRIER();
    sums[LANE(BLOCK_THREADS)] = sum;
    errors[LANE(BLOCK_THREADS)] = error;
    BARRIER();
    if (!FIRST_THREAD) continue;
    for (int thread = 1; thread < row_threads(a.columns); thread++) {
      error += errors[thread];
      sum = add_keeping_error(sum, sums[thread], &error);
    }
    a.norms[j] = sum;
    a.norm_errors[j] = error;
  }
}

KERNEL(transpose_centers, i64 columns; i64 k; const double *centers; double *by_column;) {
  EACH_MATRIX_ROW (c, a.columns, a.k) {
    EACH_MATRIX_COLUMN (j, a.k) a.by_column[c * a.k + j] = a.centers[j * a.columns + c];
  }
}
