// The passes that grow decision trees. TreeKernels.java declares each kernel, and its tables.
#pragma once

// A member of a tree's sample has its row, its node, and how often the sample has the row.
#define COUNT_BITS 5
#define ROW_OF(member) ((i64)((member) >> 32))
#define NODE_OF(member) ((int)((u32)(member) >> COUNT_BITS))
#define COUNT_OF(member) ((int)(member) & ((1 << COUNT_BITS) - 1))

#define BINNED_ROWS      \
  i64 rows;              \
  i64 columns;           \
  i64 bin_bytes;         \
  const int *starts;     \
  const u8 *bins;        \
  const int *first_bins; \
  const int *zero_bins

// The forms of binned rows, by the bytes of an entry. Callers pass a constant for each.
enum { BYTE_BINS = 1, SHORT_BINS = 2, SPARSE_BINS = 4 };
#define IN_EACH_FORM(call, ...)           \
  if (a.bin_bytes == BYTE_BINS) {         \
    call(BYTE_BINS, __VA_ARGS__);         \
  } else if (a.bin_bytes == SHORT_BINS) { \
    call(SHORT_BINS, __VA_ARGS__);        \
  } else {                                \
    call(SPARSE_BINS, __VA_ARGS__);       \
  }

INLINE int dense_bin(int form, const u8 *bins, i64 at) {
  return form == BYTE_BINS ? bins[at] : ((const u16 *)bins)[at];
}

ARGUMENTS(route_rows, i64 count; BINNED_ROWS; const int *rules; const int *sets; u64 * members;);

INLINE int sparse_bin(const struct route_rows_arguments *a, i64 r, int column) {
  const int *entries = (const int *)a->bins, first = a->first_bins[column];
  int at = a->starts[r], left = a->starts[r + 1] - at;
  const int zero = a->zero_bins[column];
  if (left == 0) return zero;
  for (; left > 1; left -= left / 2) at += entries[at + left / 2 - 1] < first ? left / 2 : 0;
  const int entry = entries[at], stored = entry - first;
  return stored >= 0 && entry < a->first_bins[column + 1] ? stored + (stored >= zero) : zero;
}

INLINE int goes_right(int form, const struct route_rows_arguments *a, int column, int limit,
                      i64 r) {
  const int bin = form == SPARSE_BINS ? sparse_bin(a, r, column)
                                      : dense_bin(form, a->bins + column * form, r * a->columns);
  return limit >= 0 ? bin > limit : a->sets[~limit + (bin >> 5)] >> (bin & 31) & 1;
}

INLINE int left_of(const struct route_rows_arguments *a, int node) {
  return a->rules[3 * node + 2];
}

#ifdef ON_GPU

INLINE void route_each(int form, const struct route_rows_arguments *a) {
  EACH (m, a->count) {
    const u64 member = a->members[m];
    int node = NODE_OF(member);
    while (left_of(a, node) != node) {
      const int *rule = a->rules + 3 * node;
      node = rule[2] + goes_right(form, a, rule[0], rule[1], ROW_OF(member));
    }
    a->members[m] = member + ((u64)(node - NODE_OF(member)) << COUNT_BITS);
  }
}

#else

// The host keeps each tile of members grouped by node. A tile's rows fit the second cache.
enum { TILE_MEMBERS = 1 << 13 };

INLINE const u64 *end_of_node(const u64 *member, const u64 *end) {
  const int node = NODE_OF(*member);
  while (member < end && NODE_OF(*member) == node) member++;
  return member;
}

// Divides the members of the first one's node between its children, and returns their end.
INLINE u64 *divide(int form, const struct route_rows_arguments *a, u64 *member, const u64 *end) {
  const int node = NODE_OF(*member), column = a->rules[3 * node], limit = a->rules[3 * node + 1];
  const u64 step = (u64)(left_of(a, node) - node) << COUNT_BITS;
  u64 rights[TILE_MEMBERS], *left = member, *right = rights;
  for (; member < end && NODE_OF(*member) == node; member++) {
    const i64 side = goes_right(form, a, column, limit, ROW_OF(*member));
    *left = *right = *member + step + (side << COUNT_BITS);
    left += 1 - side;
    right += side;
  }
  __builtin_memcpy(left, rights, (right - rights) * sizeof *rights);
  return member;
}

INLINE void route_each(int form, const struct route_rows_arguments *a) {
  for (i64 first = 0; first < a->count; first += TILE_MEMBERS) {
    u64 *member = a->members + first;
    const u64 *end =
        a->count - first < TILE_MEMBERS ? a->members + a->count : member + TILE_MEMBERS;
    while (member < end) {
      const int left = left_of(a, NODE_OF(*member));
      if (left == NODE_OF(*member)) {
        member += end_of_node(member, end) - member;
        continue;
      }
      u64 *next = divide(form, a, member, end);
      if (left_of(a, left) == left && left_of(a, left + 1) == left + 1) member = next;
    }
  }
}

#endif

KERNEL_OF(route_rows){IN_EACH_FORM(route_each, &a)}

ARGUMENTS(add_histograms, i64 count; BINNED_ROWS; const u64 *members; const int *slots;
          const int *lists; const double *targets; const double *weights; i64 classes; i64 stats;
          double weight_scale; double sum_scale; double square_scale; i64 first; i64 words;
          u64 * histograms;);

// What a bin sums. Callers on the host pass a constant.
enum { MOMENTS, CLASS_COUNTS, CLASS_WEIGHTS };

// What one row adds to each of its bins, in fixed point.
struct addend {
  i64 weight, sum, square, count, label;
};

INLINE i64 nearest(double x) { return (i64)(x + __builtin_copysign(0.5, x)); }

INLINE struct addend addend_of(int sums, const struct add_histograms_arguments *a, i64 r,
                               int count) {
  const double target = a->targets[r];
  if (sums == CLASS_COUNTS) return (struct addend){count, 0, 0, count, (int)target};
  const double weight = a->weights ? a->weights[r] : 1, weighted = weight * target;
  const i64 fixed = count * nearest(weight * a->weight_scale);
  if (sums == CLASS_WEIGHTS) return (struct addend){fixed, 0, 0, count, (int)target};
  return (struct addend){fixed, count * nearest(weighted * a->sum_scale),
                         count * nearest(weighted * target * a->square_scale), count, 0};
}

#ifdef ON_GPU

// A block sums one window of the histograms in shared memory. Where a tree's level would take too
// many windows, its rows seldom meet in a bin, and go straight to the histograms.
#define WINDOW_WORDS 4096
#define MAX_WINDOWS 16

struct window {
  int first, end;  // equal if there is none
  u64 *histograms;
};

SHARED u32 window_halves[2 * WINDOW_WORDS];

// Shared memory adds only 32 bits in one step.
INLINE void add_word(struct window w, int at, i64 value) {
  if (w.first == w.end) {
    atomic_add_i64((i64 *)w.histograms + at, value);
  } else if (at >= w.first && at < w.end) {
    int *halves = (int *)window_halves + 2 * (at - w.first);
    const u32 low = (u32)value;
    const u32 before = low ? (u32)atomic_add_int(halves, (int)low) : 0;
    const int high = (int)(value >> 32) + (before + low < before);
    if (high) atomic_add_int(halves + 1, high);
  }
}

INLINE void add_moments(struct window w, int at, struct addend x) {
  add_word(w, at, x.weight);
  add_word(w, at + 1, x.sum);
  add_word(w, at + 2, x.square);
  add_word(w, at + 3, x.count);
}

#define MISSES(w, from, to) ((w).first < (w).end && ((to) <= (w).first || (from) >= (w).end))

#else

struct window {
  u64 *histograms;
};

INLINE void add_word(struct window w, i64 at, i64 value) { w.histograms[at] += value; }

INLINE void add_moments(struct window w, i64 at, struct addend x) {
  typedef u64 four __attribute__((vector_size(32), aligned(8)));
  *(four *)(w.histograms + at) += (four){x.weight, x.sum, x.square, x.count};
}

#define MISSES(w, from, to) 0

#endif

INLINE void add_to_bin(int sums, struct window w, i64 at, i64 stats, struct addend x) {
  if (sums == MOMENTS) {
    add_moments(w, at, x);
    return;
  }
  add_word(w, at + x.label, x.weight);
  if (sums == CLASS_WEIGHTS) add_word(w, at + stats - 1, x.count);
}

// The bin of a node's histogram that a sparse row's entry counts in, or -1.
INLINE int listed_bin(const int *list, int length, const int *first_bins, int entry) {
  for (; length > 1; length -= length / 2) {
    list += first_bins[list[length / 2 * 2]] <= entry ? length / 2 * 2 : 0;
  }
  const int first = first_bins[list[0]];
  return entry >= first && entry < first_bins[list[0] + 1] ? list[1] + entry - first : -1;
}

INLINE void add_row(int form, int sums, const struct add_histograms_arguments *a, struct window w,
                    u64 member) {
  const i64 r = ROW_OF(member);
  const int *slot = a->slots + 2 * NODE_OF(member), place = slot[0];
  const int *list = a->lists + slot[1] + 2, length = list[-2];
  const int stats = sums == MOMENTS ? 4 : (int)a->stats;
  if (MISSES(w, place, place + list[-1] * stats)) return;
  const struct addend x = addend_of(sums, a, r, COUNT_OF(member));
  if (form == SPARSE_BINS || length == 0) add_to_bin(sums, w, place, stats, x);
  if (length == 0) return;
  if (form == SPARSE_BINS) {
    for (int e = a->starts[r], end = a->starts[r + 1]; e < end; e++) {
      const int entry = ((const int *)a->bins)[e];
      const int bin =
          length == a->columns ? entry + 1 : listed_bin(list, length, a->first_bins, entry);
      if (bin >= 0) add_to_bin(sums, w, place + bin * stats, stats, x);
    }
    return;
  }
  // A warp's threads begin at different columns, and so seldom meet in a bin.
  const int skew = LANE(WARP_THREADS) % length;
  const u8 *row = a->bins + r * a->columns * form;
  ROLLED
  for (int k = 0; k < length; k++) {
    const int *listed = list + 2 * (k + skew < length || !skew ? k + skew : k + skew - length);
    add_to_bin(sums, w, place + (listed[1] + dense_bin(form, row, listed[0])) * stats, stats, x);
  }
}

#define SUMS_OF(a) ((a).classes == 0 ? MOMENTS : (a).weights ? CLASS_WEIGHTS : CLASS_COUNTS)

#ifdef ON_GPU

KERNEL_OF(add_histograms) {
  const int needed = (int)((a.words + WINDOW_WORDS - 1) / WINDOW_WORDS);
  const int windows = needed <= MAX_WINDOWS ? needed : 1;
  const int stripes = (gridDim.x + windows - 1) / windows;
  EACH_ROW (item, stripes * windows) {
    const int first = (int)a.first + (int)item % windows * WINDOW_WORDS;
    const int left = needed <= MAX_WINDOWS ? (int)(a.first + a.words) - first : 0;
    const int words = left < WINDOW_WORDS ? left : WINDOW_WORDS;
    const struct window w = {first, first + words, a.histograms};
    BARRIER();
    EACH_COLUMN (half, 2 * words) window_halves[half] = 0;
    BARRIER();
    for (i64 m = (int)item / windows * BLOCK_THREADS + threadIdx.x; m < a.count;
         m += stripes * BLOCK_THREADS) {
      const u64 member = a.members[m];
      if (a.slots[2 * NODE_OF(member)] >= 0 && COUNT_OF(member) > 0) {
        add_row((int)a.bin_bytes, SUMS_OF(a), &a, w, member);
      }
    }
    BARRIER();
    EACH_COLUMN (word, words) {
      const u64 sum = (u64)window_halves[2 * word + 1] << 32 | window_halves[2 * word];
      if (sum) atomic_add_i64((i64 *)a.histograms + first + word, (i64)sum);
    }
  }
}

#else

// The host adds a run of one node's rows to a few columns at a time, whose places stay in registers
// and whose bins stay in the first cache.
enum { RUN_ROWS = 128, RUN_COLUMNS = 7 };

struct run {
  int rows;
  const u8 *bins[RUN_ROWS];
  struct addend addends[RUN_ROWS];
};

INLINE void add_columns(int form, int sums, int width, const struct run *run, const int *list,
                        u64 *histogram, i64 stats) {
  struct window windows[RUN_COLUMNS];
  i64 columns[RUN_COLUMNS];
  EACH (k, width) {
    columns[k] = list[2 * k];
    windows[k].histograms = histogram + list[2 * k + 1] * stats;
  }
  EACH (m, run->rows) {
    const u8 *row = run->bins[m];
    const struct addend x = run->addends[m];
    EACH (k, width)
      add_to_bin(sums, windows[k], dense_bin(form, row, columns[k]) * stats, stats, x);
  }
}

// Few of a sparse row's entries are in a node's few columns. A table of their bins' remainders
// saves the search for most of the others.
enum { MARKS = 1 << 14 };

INLINE void add_marked(int sums, const struct add_histograms_arguments *a, const u64 *member,
                       const u64 *end, const int *list, int place) {
  const int length = list[-2], stats = sums == MOMENTS ? 4 : (int)a->stats;
  const struct window w = {a->histograms};
  u8 marks[MARKS];
  __builtin_memset(marks, 0, sizeof marks);
  EACH (k, length) {
    const int *bins = a->first_bins + list[2 * k];
    for (u32 entry = bins[0]; entry < (u32)bins[1]; entry++) marks[entry % MARKS] = 1;
  }
  for (; member < end; member++) {
    const i64 r = ROW_OF(*member);
    const struct addend x = addend_of(sums, a, r, COUNT_OF(*member));
    add_to_bin(sums, w, place, stats, x);
    for (int e = a->starts[r], last = a->starts[r + 1]; e < last; e++) {
      const int entry = ((const int *)a->bins)[e];
      const int bin =
          marks[(u32)entry % MARKS] ? listed_bin(list, length, a->first_bins, entry) : -1;
      if (bin >= 0) add_to_bin(sums, w, place + bin * stats, stats, x);
    }
  }
}

// Adds some members of the first one's node, and returns their end.
INLINE const u64 *add_run(int form, int sums, const struct add_histograms_arguments *a,
                          const u64 *member, const u64 *end) {
  const int node = NODE_OF(*member), place = a->slots[2 * node];
  if (place < 0) return end_of_node(member, end);
  const int *list = a->lists + a->slots[2 * node + 1] + 2, length = list[-2];
  if (form == SPARSE_BINS || length == 0) {
    end = end_of_node(member, end);
    // About so many of the table's bins are marked in the time of one row's searches.
    const int marked_bins_of_row = 128;
    if (length > 0 && length < a->columns && end - member > list[-1] / marked_bins_of_row) {
      add_marked(sums, a, member, end, list, place);
      return end;
    }
    for (; member < end; member++) {
      if (COUNT_OF(*member) > 0) add_row(form, sums, a, (struct window){a->histograms}, *member);
    }
    return end;
  }
  struct run run;
  int rows = 0;
  if (end - member > RUN_ROWS) end = member + RUN_ROWS;
  for (; member < end && NODE_OF(*member) == node; member++) {
    run.bins[rows] = a->bins + ROW_OF(*member) * a->columns * form;
    run.addends[rows] = addend_of(sums, a, ROW_OF(*member), COUNT_OF(*member));
    __builtin_prefetch(run.bins[rows]);
    rows += COUNT_OF(*member) > 0;
  }
  run.rows = rows;
  const i64 stats = sums == MOMENTS ? 4 : a->stats;
  for (int k = 0, width; k < length; k += width) {
    width = length - k < RUN_COLUMNS ? length - k : RUN_COLUMNS;
    UNROLLED
    for (int constant = 1; constant <= RUN_COLUMNS; constant++) {
      if (width == constant) {
        add_columns(form, sums, constant, &run, list + 2 * k, a->histograms + place, stats);
      }
    }
  }
  return member;
}

INLINE void add_each(int form, int sums, const struct add_histograms_arguments *a) {
  for (const u64 *member = a->members, *end = member + a->count; member < end;) {
    member = add_run(form, sums, a, member, end);
  }
}

KERNEL_OF(add_histograms) {
  if (SUMS_OF(a) == MOMENTS) {
    IN_EACH_FORM(add_each, MOMENTS, &a)
  } else if (SUMS_OF(a) == CLASS_COUNTS) {
    IN_EACH_FORM(add_each, CLASS_COUNTS, &a)
  } else {
    IN_EACH_FORM(add_each, CLASS_WEIGHTS, &a)
  }
}

#endif

KERNEL(subtract_histograms, i64 rows; i64 columns; const int *places; const u64 *parents;
       u64 *histograms;) {
  EACH_MATRIX_ROW (r, a.rows, a.columns) {
    const u64 *parent = a.parents + a.places[3 * r], *built = a.histograms + a.places[3 * r + 1];
    u64 *derived = a.histograms + a.places[3 * r + 2];
    INDEPENDENT
    EACH_MATRIX_COLUMN (c, a.columns) derived[c] = parent[c] - built[c];
  }
}

KERNEL(add_leaves, i64 rows; const double *values; i64 count; u64 *members; double *predictions;) {
  EACH (m, a.rows) {
    a.predictions[ROW_OF(a.members[m])] += a.values[NODE_OF(a.members[m])];
    a.members[m] = m << 32 | a.count;
  }
}

// TreeLoss.java has the same numbers.
enum { OF_LABEL, OF_SQUARED_ERROR, OF_ABSOLUTE_ERROR, OF_LOG_LOSS };

ARGUMENTS(set_targets, i64 rows; i64 loss; double centre; const double *labels;
          const double *weights; const double *predictions; double *targets; double *totals;);

INLINE double target_of(int loss, double label, double prediction, double *error) {
  const double residual = label - prediction;
  if (loss == OF_LOG_LOSS) {
    const double margin = 2 * label * prediction, small = exp_f64(-__builtin_fabs(margin));
    *error = 2 * (log_f64(1 + small) - (margin < 0 ? margin : 0));
    return 4 * label * (margin < 0 ? 1 : small) / (1 + small);
  }
  *error = loss == OF_ABSOLUTE_ERROR ? __builtin_fabs(residual) : residual * residual;
  return loss == OF_LABEL           ? residual
         : loss == OF_SQUARED_ERROR ? 2 * residual
         : residual < 0             ? -1
                                    : 1;
}

INLINE void set_each(int loss, int weighted, const struct set_targets_arguments *a, double *sums) {
  double squares = 0, errors = 0;
  SUMMING(squares, errors)
  EACH (r, a->rows) {
    const double weight = weighted ? a->weights[r] : 1;
    double error;
    const double target =
        target_of(loss, a->labels[r], loss == OF_LABEL ? a->centre : a->predictions[r], &error);
    a->targets[r] = target;
    squares += weight * target * target;
    errors += weight * error;
  }
  sums[0] = squares;
  sums[1] = errors;
}

KERNEL_OF(set_targets) {
  double sums[2];
  if (a.loss != OF_LOG_LOSS) {
    set_each((int)a.loss, a.weights != 0, &a, sums);
  } else if (a.weights) {
    set_each(OF_LOG_LOSS, 1, &a, sums);
  } else {
    set_each(OF_LOG_LOSS, 0, &a, sums);
  }
  add_to_totals(a.totals, sums, 2);
}

#undef COUNT_BITS
#undef ROW_OF
#undef NODE_OF
#undef COUNT_OF
#undef BINNED_ROWS
#undef IN_EACH_FORM
#undef MISSES
#undef SUMS_OF
