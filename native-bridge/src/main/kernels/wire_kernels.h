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

#ifndef SELECTION
#define SELECTION
#define DIGITS 2048
#define KEY_BITS 62
#define LEAST_KEY (1ull << 31)

// A radix select under way. Once it is settled, the elements to send have at least this key.
struct selection {
  u64 key;
  i64 wanted;  // among the elements whose keys begin as `key` does
  i64 settled;
  int counts[DIGITS];
};
#endif

// The magnitude above the complement of the index: no two are equal, and a zero's is below
// LEAST_KEY.
INLINE u64 TYPED(key_of)(real x, i64 index) {
  return (u64)(bits_of_f32((float)x) & 0x7fffffff) << 31 | (u64)(~index & 0x7fffffff);
}

// Counts the keys' bits from `low` up to `high`, among those that agree with the selection above.
KERNEL(TYPED(count_digits), i64 n; const real *x; i64 high; i64 low; struct selection *selection;) {
  SHARED int counts[DIGITS];
  const int high = (int)a.high, low = (int)a.low;
  if (high < KEY_BITS && a.selection->settled) return;
  const u64 prefix = high < KEY_BITS ? a.selection->key >> high : 0;
  EACH_COLUMN (digit, DIGITS) counts[digit] = 0;
  BARRIER();
  EACH (i, a.n) {
    u64 key = TYPED(key_of)(a.x[i], i);
    if (key >> high == prefix && key >= LEAST_KEY) {
      add_count(&counts[(key - (prefix << high)) >> low], 1);
    }
  }
  BARRIER();
  EACH_COLUMN (digit, DIGITS) {
    if (counts[digit]) add_count(&a.selection->counts[digit], counts[digit]);
  }
}

// Takes the digit at which the wanted number is reached from the top, and clears the counts.
KERNEL(TYPED(choose_digit), i64 one; i64 wanted; i64 high; i64 low; struct selection *selection;) {
  enum { RUN = DIGITS / BLOCK_THREADS };
  SHARED int run_counts[BLOCK_THREADS];
  struct selection *selection = a.selection;
  const int first = a.high == KEY_BITS;
  EACH_ROW (block, a.one) {
    if (!first && selection->settled) return;
    EACH_COLUMN (run, BLOCK_THREADS) {
      int count = 0;
      for (int i = 0; i < RUN; i++) count += selection->counts[run * RUN + i];
      run_counts[run] = count;
    }
    BARRIER();
    if (FIRST_THREAD) {
      i64 wanted = first ? a.wanted : selection->wanted;
      int run = BLOCK_THREADS - 1;
      for (; run > 0 && run_counts[run] < wanted; run--) wanted -= run_counts[run];
      int digit = run * RUN + RUN - 1;
      for (; digit > 0 && selection->counts[digit] < wanted; digit--) {
        wanted -= selection->counts[digit];
      }
      selection->key = (first ? 0 : selection->key) | (u64)digit << a.low;
      selection->wanted = wanted;
      selection->settled = selection->counts[digit] <= wanted;
    }
    BARRIER();
    EACH_COLUMN (digit, DIGITS) selection->counts[digit] = 0;
  }
}

KERNEL(TYPED(count_selected), i64 n; const real *x; const struct selection *selection;
       double *total;) {
  const u64 least = a.selection->key > LEAST_KEY ? a.selection->key : LEAST_KEY;
  int count = 0;
  EACH (i, a.n) count += TYPED(key_of)(a.x[i], i) >= least;
  double sum = count;
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(extract), i64 n; real *x; const struct selection *selection; i64 capacity;
       u64 *entries; int *taken;) {
  const u64 least = a.selection->key > LEAST_KEY ? a.selection->key : LEAST_KEY;
  EACH (i, a.n) {
    if (TYPED(key_of)(a.x[i], i) < least) continue;
    int slot = take_slot(a.taken);
    if (slot >= a.capacity) continue;
    float sent = (float)a.x[i];
    a.entries[slot] = (u64)i << 32 | bits_of_f32(sent);
    a.x[i] -= sent;
  }
}

KERNEL(TYPED(add_entries), i64 n; const u64 *entries; double scale; i64 length; real *y;) {
  EACH (e, a.n) {
    u64 entry = a.entries[e];
    i64 i = (i64)(entry >> 32);
    if (entry && i < a.length) a.y[i] += (real)a.scale * f32_of_bits((u32)entry);
  }
}
