// Symmetric matrices, in float64 only. CholeskyKernels.java declares each kernel.
#pragma once

KERNEL(pack_triangle, i64 rows; const double *matrix; double *packed;) {
  EACH_ROW (r, a.rows) {
    EACH_COLUMN (c, r + 1) a.packed[r * (r + 1) / 2 + c] = a.matrix[r * a.rows + c];
  }
}
