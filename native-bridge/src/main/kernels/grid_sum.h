// Sums across a CUDA grid in a fixed order, so that a result repeats bit for bit.
// The scratch belongs to the module: load the module once for each stream that sums.
// Shared variables are volatile, or clang moves their loads above a barrier.
#pragma once

#define MAX_SUMS 3

static __attribute__((device)) volatile double block_sums[MAX_SUMS][MAX_BLOCKS];
static __attribute__((device)) int finished_blocks;

INLINE double sum_over_block(double mine) {
  static __attribute__((shared)) volatile double lanes[BLOCK_THREADS];
  __syncthreads();
  lanes[threadIdx.x] = mine;
  for (unsigned half = BLOCK_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) lanes[threadIdx.x] += lanes[threadIdx.x + half];
  }
  __syncthreads();
  return lanes[0];
}

// Every thread calls this once. The block that finishes last adds up all blocks' sums.
INLINE void add_to_totals(double *totals, const double *sums, int count) {
  static __attribute__((shared)) volatile bool last;
  for (int k = 0; k < count; k++) {
    double sum = sum_over_block(sums[k]);
    if (threadIdx.x == 0) block_sums[k][blockIdx.x] = sum;
  }
  if (threadIdx.x == 0) {
    __nvvm_membar_gl();
    last = __nvvm_atom_add_gen_i(&finished_blocks, 1) == (int)gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  __nvvm_membar_gl();
  for (int k = 0; k < count; k++) {
    double mine = 0;
    EACH_COLUMN (block, gridDim.x) mine += block_sums[k][block];
    double sum = sum_over_block(mine);
    if (threadIdx.x == 0) totals[k] += sum;
  }
  if (threadIdx.x == 0) finished_blocks = 0;
}
