// Selection of the largest elements. SelectionKernels.java declares each kernel.

#ifndef SELECTION
#define SELECTION
#define DIGITS 2048
#define INDEX_BITS 31
#define KEY_BITS 62
#define MIN_KEY (1ull << INDEX_BITS)
#define MAX_KEY ((1ull << KEY_BITS) - 1)
#define CANDIDATE_RUN 16

// A radix select under way. Once it is settled, the elements to send have at least this key.
struct selection {
  u64 key;
  i64 wanted;  // among the elements whose keys begin as `key` does
  i64 settled;
  int counts[DIGITS];
};

// Takes the digit at which the wanted number is reached from the top, and clears the counts.
KERNEL(choose_digit, i64 one; i64 wanted; i64 high; i64 low; struct selection *selection;) {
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
#endif

INLINE u32 TYPED(magnitude_of)(real x) { return bits_of_f32((float)x) & 0x7fffffff; }

// The magnitude above the index's complement: no two are equal, and a zero's is below MIN_KEY.
INLINE u64 TYPED(key_of)(real x, i64 index) {
  return (u64)TYPED(magnitude_of)(x) << INDEX_BITS | (u64)(~index & 0x7fffffff);
}

// Visits the elements of a.x, and at least those with keys from `least` to `most`. Few have, so a
// CPU first tests a whole run of magnitudes with vector instructions.
#ifdef ON_GPU
#define EACH_CANDIDATE(i, least, most) EACH (i, a.n)
#else
INLINE int TYPED(has_candidate)(const real *run, u64 least, u64 most) {
  const u32 lowest = (u32)(least >> INDEX_BITS), span = (u32)(most >> INDEX_BITS) - lowest;
  int found = 0;
  SUMMING(found)
  for (int i = 0; i < CANDIDATE_RUN; i++) found += TYPED(magnitude_of)(run[i]) - lowest <= span;
  return found;
}
#define EACH_CANDIDATE(i, least, most)                                             \
  for (i64 run = 0; run < a.n; run += CANDIDATE_RUN)                               \
    if (run + CANDIDATE_RUN > a.n || TYPED(has_candidate)(a.x + run, least, most)) \
      for (i64 i = run; i < run + CANDIDATE_RUN && i < a.n; i++)
#endif

// Counts the keys' bits from `low` up to `high`, among those that agree with the selection above.
KERNEL(TYPED(count_digits), i64 n; const real *x; i64 high; i64 low; struct selection *selection;) {
  SHARED int counts[DIGITS];
  const int high = (int)a.high, low = (int)a.low;
  if (high < KEY_BITS && a.selection->settled) return;
  EACH_COLUMN (digit, DIGITS) counts[digit] = 0;
  BARRIER();
  if (high == KEY_BITS) {
    EACH (i, a.n) {
      u32 magnitude = TYPED(magnitude_of)(a.x[i]);
      if (magnitude) add_count(&counts[magnitude >> (low - INDEX_BITS)], 1);
    }
  } else {
    const u64 least = a.selection->key, most = least + (1ull << high) - 1;
    EACH_CANDIDATE (i, least, most) {
      u64 key = TYPED(key_of)(a.x[i], i);
      if (key >= least && key <= most && key >= MIN_KEY)
        add_count(&counts[(key - least) >> low], 1);
    }
  }
  BARRIER();
  EACH_COLUMN (digit, DIGITS) {
    if (counts[digit]) add_count(&a.selection->counts[digit], counts[digit]);
  }
}

KERNEL(TYPED(count_selected), i64 n; const real *x; const struct selection *selection;
       double *total;) {
  const u64 least = a.selection->key > MIN_KEY ? a.selection->key : MIN_KEY;
  int count = 0;
  EACH_CANDIDATE (i, least, MAX_KEY) count += TYPED(key_of)(a.x[i], i) >= least;
  double sum = count;
  add_to_totals(a.total, &sum, 1);
}

KERNEL(TYPED(extract), i64 n; real *x; const struct selection *selection; i64 capacity;
       u64 *entries; int *taken;) {
  const u64 least = a.selection->key > MIN_KEY ? a.selection->key : MIN_KEY;
  EACH_CANDIDATE (i, least, MAX_KEY) {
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

#undef EACH_CANDIDATE
