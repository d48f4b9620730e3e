// Conversions to and from 16-bit floats. HalfKernels.java declares each kernel.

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
