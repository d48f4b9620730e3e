// Sums and maxima across a team, a block and a GPU's grid. Their order is fixed, so a result
// repeats bit for bit. The grid's scratch belongs to the module: load the module once for each
// stream.
#pragma once

#define MAX_SUMS 3
#define WARPS (BLOCK_THREADS / WARP_THREADS)

// The value of the thread whose lane differs in the bit `distance`.
INLINE double shuffle(double mine, int distance) {
  int halves[2];
  __builtin_memcpy(halves, &mine, sizeof mine);
  halves[0] = of_lane_at(halves[0], distance);
  halves[1] = of_lane_at(halves[1], distance);
  __builtin_memcpy(&mine, halves, sizeof mine);
  return mine;
}

// Gives -1 if the condition holds in no lane of the warp.
INLINE int first_lane_where(bool condition) {
  const u32 lanes = lanes_where(condition);
  return lanes ? __builtin_ctz(lanes) : -1;
}

// Every thread gets the result.
#define REDUCTION(name, combined)                                            \
  INLINE double name##_of(double x, double y) { return combined; }           \
  INLINE double name##_over_team(double mine, int threads) {                 \
    for (int distance = 1; distance < threads; distance *= 2) {              \
      mine = name##_of(mine, shuffle(mine, distance));                       \
    }                                                                        \
    return mine;                                                             \
  }                                                                          \
  INLINE double name##_over_block(double mine) {                             \
    SHARED double of_warp[WARPS];                                            \
    mine = name##_over_team(mine, WARP_THREADS);                             \
    BARRIER();                                                               \
    if (LANE(WARP_THREADS) == 0) of_warp[threadIdx.x / WARP_THREADS] = mine; \
    BARRIER();                                                               \
    return name##_over_team(of_warp[LANE(WARPS)], WARPS);                    \
  }

REDUCTION(sum, x + y)
REDUCTION(max, y > x ? y : x)

static __attribute__((device)) volatile double block_sums[MAX_SUMS][MAX_BLOCKS];
static __attribute__((device)) int finished_blocks;

// Every thread calls this once. The block that finishes last adds up all blocks' sums.
INLINE void add_to_totals(double *totals, const double *sums, int count) {
  SHARED bool last;
  for (int k = 0; k < count; k++) {
    double sum = sum_over_block(sums[k]);
    if (FIRST_THREAD) block_sums[k][blockIdx.x] = sum;
  }
  if (FIRST_THREAD) {
    fence_grid();
    last = atomic_add_int(&finished_blocks, 1) == (int)gridDim.x - 1;
  }
  BARRIER();
  if (!last) return;
  fence_grid();
  for (int k = 0; k < count; k++) {
    double mine = 0;
    EACH_COLUMN (block, gridDim.x) mine += block_sums[k][block];
    double sum = sum_over_block(mine);
    if (FIRST_THREAD) totals[k] += sum;
  }
  if (FIRST_THREAD) finished_blocks = 0;
}
