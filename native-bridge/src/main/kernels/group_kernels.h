// Sums of groups of rows, in float64 only. GroupKernels.java declares each kernel.
#pragma once

// Rows are compressed if they have `starts`. Without `weights`, each weighs 1.
#define WEIGHTED_ROWS   \
  i64 columns;          \
  const int *starts;    \
  const int *indices;   \
  const double *values; \
  const double *weights
#define WEIGHT(r) (a.weights ? a.weights[r] : 1)
#define MIN(x, y) ((x) < (y) ? (x) : (y))

// The next three kernels are a counting sort. It is stable, so that later sums have a fixed order.
KERNEL(count_keys, i64 stripes; i64 rows; const int *keys; i64 groups; int *counts; int *ranks;) {
  SHARED int keys[BLOCK_THREADS];
  const i64 length = (a.rows + a.stripes - 1) / a.stripes;
  EACH_ROW (stripe, a.stripes) {
    const i64 end = MIN((stripe + 1) * length, a.rows);
    int *counts = a.counts + stripe;
    EACH_COLUMN (key, a.groups) counts[key * a.stripes] = 0;
    for (i64 first = stripe * length; first < end; first += BLOCK_THREADS) {
      const int n = (int)MIN(end - first, BLOCK_THREADS);
      EACH_COLUMN (i, n) keys[i] = a.keys[first + i];
      BARRIER();
      EACH_COLUMN (i, n) {
        const int key = keys[i];
        int rank = counts[key * a.stripes];
        for (int earlier = 0; earlier < (int)i; earlier++) rank += keys[earlier] == key;
        a.ranks[first + i] = rank;
      }
      BARRIER();
      EACH_COLUMN (i, n) add_count(&counts[keys[i] * a.stripes], 1);
    }
  }
}

KERNEL(scan_rows, i64 rows; i64 columns; int *counts; int *totals;) {
  SHARED int of_run[BLOCK_THREADS];
  const int length = (int)((a.columns + BLOCK_THREADS - 1) / BLOCK_THREADS);
  const int runs = (int)((a.columns + length - 1) / length);
  EACH_ROW (r, a.rows) {
    int *counts = a.counts + r * a.columns;
    BARRIER();
    EACH_COLUMN (run, runs) {
      int sum = 0;
      for (i64 c = run * length; c < MIN((run + 1) * length, a.columns); c++) sum += counts[c];
      of_run[run] = sum;
    }
    BARRIER();
    EACH_COLUMN (run, runs) {
      int sum = 0;
      for (int earlier = 0; earlier < (int)run; earlier++) sum += of_run[earlier];
      for (i64 c = run * length; c < MIN((run + 1) * length, a.columns); c++) {
        const int count = counts[c];
        counts[c] = sum;
        sum += count;
      }
      if (run == runs - 1) a.totals[r] = sum;
    }
  }
}

KERNEL(place_by_key, i64 rows; i64 stripes; const int *keys; i64 groups; const int *counts;
       const int *ranks; const int *group_starts; int *members;) {
  const int length = (int)((a.rows + a.stripes - 1) / a.stripes);
  EACH (r, a.rows) {
    const int key = a.keys[r], in_earlier_stripes = a.counts[key * a.stripes + (int)r / length];
    a.members[a.group_starts[key] + in_earlier_stripes + a.ranks[r]] = (int)r;
  }
}

// The list of members is cut into pieces wherever a group starts, and after every `tile_length`
// members. So a large group is spread over many blocks. A group's first piece goes straight to its
// sum. Each later one goes to the carry of its cut, whose owner is that group; other cuts have -1.
#define CUT_GROUPS         \
  i64 groups;              \
  const int *group_starts; \
  const int *targets;      \
  i64 tile_length;         \
  int *owners;             \
  double *carries;         \
  double *sums
#define SUM_OF(group) (a.sums + (a.targets ? a.targets[group] : (group)) * a.columns)

// The last group that starts before the member.
INLINE int group_before(const int *group_starts, int groups, i64 member) {
  int low = 0, high = groups;
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    if (group_starts[middle] < member) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

KERNEL(sum_pieces, i64 pieces; CUT_GROUPS; const int *members; const double *factors;
       WEIGHTED_ROWS;) {
#define FACTOR(m) (WEIGHT(a.members[m]) * (a.factors ? a.factors[m] : 1))
  SHARED double of_thread[BLOCK_THREADS];
  const int threads = row_threads(a.columns), teams = TEAM_THREADS(BLOCK_THREADS) / threads;
  const int thread = LANE(BLOCK_THREADS), team = thread / threads;
  const i64 cuts = a.pieces - a.groups;
  EACH_ROW (piece, a.pieces) {
    const int is_carry = piece < cuts;
    const i64 first = is_carry ? (piece + 1) * a.tile_length : a.group_starts[piece - cuts];
    const int group =
        is_carry ? group_before(a.group_starts, (int)a.groups, first) : (int)(piece - cuts);
    const i64 end = MIN(a.group_starts[group + 1], (first / a.tile_length + 1) * a.tile_length);
    if (is_carry && FIRST_THREAD) a.owners[piece] = first < end ? group : -1;
    if (first >= end) continue;
    double *to = is_carry ? a.carries + piece * a.columns : SUM_OF(group);
    if (is_carry)
      EACH_COLUMN (c, a.columns) to[c] = 0;
    if (a.starts) {
      for (i64 m = first; m < end; m++) {
        const int start = a.starts[a.members[m]], length = a.starts[a.members[m] + 1] - start;
        const double factor = FACTOR(m);
        BARRIER();
        EACH_COLUMN (e, length) to[a.indices[start + e]] += factor * a.values[start + e];
      }
      continue;
    }
    // Teams take dense rows in turn, and keep their sums in registers.
    for (i64 from = 0; from < a.columns; from += threads) {
      const i64 c = from + LANE(threads);
      double sum = 0;
      _Pragma("GCC unroll 4") for (i64 m = c < a.columns ? first + team : end; m < end;
                                   m += teams) {
        sum += FACTOR(m) * a.values[a.members[m] * a.columns + c];
      }
      BARRIER();
      of_thread[thread] = sum;
      BARRIER();
      if (team > 0 || c >= a.columns) continue;
      for (int other = 1; other < teams; other++) sum += of_thread[other * threads + thread];
      to[c] += sum;
    }
  }
#undef FACTOR
}

// The threads of a group's first carry add all of its carries.
KERNEL(add_carried_pieces, i64 n; CUT_GROUPS; i64 columns;) {
  EACH (i, a.n) {
    const i64 cut = i / a.columns, c = i - cut * a.columns;
    const int group = a.owners[cut];
    if (group < 0 || (cut > 0 && a.owners[cut - 1] == group)) continue;
    const i64 end = (a.group_starts[group + 1] - 1) / a.tile_length;
    double sum = 0;
    _Pragma("GCC unroll 4") for (i64 at = cut; at < end; at++) sum += a.carries[at * a.columns + c];
    SUM_OF(group)[c] += sum;
  }
}

// A CPU's one thread takes the rows as they come.
#ifndef ON_GPU

KERNEL(sum_by_key, i64 rows; WEIGHTED_ROWS; const int *keys; i64 groups; double *sums;) {
  EACH (r, a.rows) {
    double *restrict sums = a.sums + a.keys[r] * a.columns;
    const double weight = WEIGHT(r);
    if (a.starts) {
      for (int e = a.starts[r]; e < a.starts[r + 1]; e++)
        sums[a.indices[e]] += weight * a.values[e];
    } else {
      EACH (c, a.columns) sums[c] += weight * a.values[r * a.columns + c];
    }
  }
}

KERNEL(sparse_gram, i64 rows; WEIGHTED_ROWS; double *gram;) {
  EACH (r, a.rows) {
    for (int i = a.starts[r]; i < a.starts[r + 1]; i++) {
      double *row = a.gram + a.indices[i] * a.columns, factor = a.weights[r] * a.values[i];
      for (int j = a.starts[r]; j < a.starts[r + 1]; j++) row[a.indices[j]] += factor * a.values[j];
    }
  }
}

#endif

#undef WEIGHTED_ROWS
#undef WEIGHT
#undef MIN
#undef CUT_GROUPS
#undef SUM_OF
