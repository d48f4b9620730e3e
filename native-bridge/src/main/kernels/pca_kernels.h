// Principal components, in float64 only. PcaKernels.java declares each kernel.
#pragma once

// A CPU then writes a whole cache line at a time.
#define ROWS_AT_ONCE 8

KERNEL(center_transposed, i64 rows; i64 columns; const int *starts; const int *indices;
       const double *values; const double *means; i64 depth; i64 offset; double *transposed;) {
  EACH_ROW (group, (a.rows + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE) {
    const i64 first = group * ROWS_AT_ONCE;
    const i64 rows = a.rows - first < ROWS_AT_ONCE ? a.rows - first : ROWS_AT_ONCE;
    double *to = a.transposed + a.offset + first;
    EACH_COLUMN (c, a.columns) {
      const double mean = a.means[c];
      for (i64 r = 0; r < rows; r++) {
        to[c * a.depth + r] = (a.starts ? 0 : a.values[(first + r) * a.columns + c]) - mean;
      }
    }
    if (!a.starts) continue;
    BARRIER();
    for (i64 r = 0; r < rows; r++) {
      const int start = a.starts[first + r], length = a.starts[first + r + 1] - start;
      EACH_COLUMN (e, length) to[a.indices[start + e] * a.depth + r] += a.values[start + e];
    }
  }
}

#undef ROWS_AT_ONCE
