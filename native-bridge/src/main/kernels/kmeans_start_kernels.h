// The start of K-means, in float64 only. StartKernels.java declares each kernel.
#pragma once

// SplitMix64: its output for the state that is `steps` after `seed`.
INLINE u64 split_mix(u64 seed, u64 steps) {
  u64 mixed = seed + steps * 0x9e3779b97f4a7c15ull;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ull;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebull;
  return mixed ^ mixed >> 31;
}

KERNEL(hash_rows, i64 rows; i64 columns; const int *starts; const int *indices;
       const double *values; u64 *hashes;) {
  EACH (r, a.rows) {
    const i64 first = a.starts ? a.starts[r] : r * a.columns;
    const i64 end = a.starts ? a.starts[r + 1] : first + a.columns;
    u64 sum = 0;
    for (i64 e = first; e < end; e++) {
      const u64 column = a.starts ? a.indices[e] : e - first, bits = bits_of_f64(a.values[e]);
      sum += split_mix(bits ^ bits >> 32, column + 1) & -(u64)(bits << 1 != 0);
    }
    a.hashes[r] = sum;
  }
}

KERNEL(waiting_times, i64 n; const u64 *hashes; i64 salt; const double *weights;
       const double *squares; double *times;) {
  EACH (i, a.n) {
    const double rate = (a.weights ? a.weights[i] : 1) * (a.squares ? a.squares[i] : 1);
    const double uniform = (double)(i64)(split_mix(a.hashes[i] ^ a.salt, 1) >> 11) * 0x1p-53;
    a.times[i] = rate > 0 ? -log_of_complement(uniform) / rate : -1;
  }
}

KERNEL(keep_nearer, i64 n; i64 first; const int *nearest; const double *squares; int *best;
       double *least;) {
  EACH (i, a.n) {
    if (a.squares[i] < a.least[i]) {
      a.best[i] = (int)a.first + a.nearest[i];
      a.least[i] = a.squares[i];
    }
  }
}
