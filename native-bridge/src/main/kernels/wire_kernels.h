// Compression of `real` values. WireKernels.java says what each kernel computes.

KERNEL(TYPED(to_float16), i64 n; double scale; const real *x; u16 *y;) {
  EACH (i, a.n) a.y[i] = narrow_f16((float)((real)a.scale * a.x[i]));
}

KERNEL(TYPED(to_bfloat16), i64 n; double scale; const real *x; u16 *y;) {
  EACH (i, a.n) a.y[i] = narrow_bf16((float)((real)a.scale * a.x[i]));
}

KERNEL(TYPED(from_float16), i64 n; const u16 *x; real *y;) {
  EACH (i, a.n) a.y[i] = widen_f16(a.x[i]);
}

KERNEL(TYPED(from_bfloat16), i64 n; const u16 *x; real *y;) {
  EACH (i, a.n) a.y[i] = widen_bf16(a.x[i]);
}

// A bar comes as two words, since one with both could pass for a device address in the simulator.
INLINE int TYPED(clears)(real x, int index, i64 bar_magnitude, i64 bar_ties) {
  int magnitude = (int)(bits_of_f32((float)x) & 0x7fffffff);
  return magnitude > (int)bar_magnitude - (index < (int)bar_ties);
}

KERNEL(TYPED(count_clearing), i64 n; const real *x; i64 magnitude0; i64 ties0; i64 magnitude1;
       i64 ties1; i64 magnitude2; i64 ties2; double *totals;) {
  int first = 0, second = 0, third = 0;
  EACH (i, a.n) {
    first += TYPED(clears)(a.x[i], (int)i, a.magnitude0, a.ties0);
    second += TYPED(clears)(a.x[i], (int)i, a.magnitude1, a.ties1);
    third += TYPED(clears)(a.x[i], (int)i, a.magnitude2, a.ties2);
  }
  double counts[3] = {(double)first, (double)second, (double)third};
  add_to_totals(a.totals, counts, 3);
}

KERNEL(TYPED(extract), i64 n; real *x; i64 magnitude; i64 ties; i64 capacity; u64 *entries;
       int *taken;) {
  EACH (i, a.n) {
    if (!TYPED(clears)(a.x[i], (int)i, a.magnitude, a.ties)) continue;
    int slot = take_slot(a.taken);
    if (slot >= a.capacity) continue;
    float sent = (float)a.x[i];
    a.entries[slot] = (u64)i << 32 | bits_of_f32(sent);
    a.x[i] -= sent;
  }
}

KERNEL(TYPED(add_entries), i64 n; const u64 *entries; double scale; i64 length; real *y;) {
  EACH (e, a.n) {
    i64 i = (i64)(a.entries[e] >> 32);
    if (i < a.length) a.y[i] += (real)a.scale * f32_of_bits((u32)a.entries[e]);
  }
}
