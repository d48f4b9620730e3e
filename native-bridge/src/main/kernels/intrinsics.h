// All that differs between NVIDIA's and AMD's GPUs.
//
// A warp is always 32 threads. An AMD wavefront of 64 lanes holds two warps, which may take
// different branches, and each reads only its own lanes.
#pragma once

#ifdef __HIP__

// An older compiler takes float64 roots with one instruction, which loses half their digits.
#if defined(__AMDGCN__) && __clang_major__ < 17
#error "Gradring's kernels need the compiler of ROCm 6 or later"
#endif

// Without the block's size, the compiler leaves a thread only its share among 1,024 of the
// registers.
#define USUAL_BOUNDS amdgpu_flat_work_group_size(BLOCK_THREADS, BLOCK_THREADS)
#define BOUNDS_FOR(blocks) USUAL_BOUNDS

// hipRTC declares HIP's functions before every source.
INLINE int of_lane(int mine, int lane) { return __shfl(mine, lane, WARP_THREADS); }
INLINE int of_lane_at(int mine, int distance) { return __shfl_xor(mine, distance, WARP_THREADS); }
INLINE u32 lanes_where(bool condition) {
  return (u32)(__ballot(condition) >> (__lane_id() & WARP_THREADS));
}
INLINE int atomic_add_int(int *sum, int more) { return atomicAdd(sum, more); }
INLINE void atomic_add_i64(i64 *sum, i64 more) { atomicAdd((u64 *)sum, (u64)more); }
INLINE void fence_grid() { __threadfence(); }

#else

#include <__clang_cuda_builtin_vars.h>

#define USUAL_BOUNDS
#define BOUNDS_FOR(blocks) launch_bounds(BLOCK_THREADS, blocks)

INLINE int of_lane(int mine, int lane) {
  return __nvvm_shfl_sync_idx_i32(~0u, mine, lane, WARP_THREADS - 1);
}
INLINE int of_lane_at(int mine, int distance) {
  return __nvvm_shfl_sync_bfly_i32(~0u, mine, distance, WARP_THREADS - 1);
}
#define lanes_where(condition) __nvvm_vote_ballot_sync(~0u, condition)
#define atomic_add_int __nvvm_atom_add_gen_i
#define atomic_add_i64 __nvvm_atom_add_gen_ll
#define fence_grid __nvvm_membar_gl

#endif
