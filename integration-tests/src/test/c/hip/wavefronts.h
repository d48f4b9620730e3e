// What hipRTC declares for a GPU with wavefronts of 64 lanes, in PTX for the interpreter of that
// width. With it, clang compiles the kernels' AMD side to something that can run here.
#pragma once

#include <__clang_cuda_builtin_vars.h>

#define __HIP__
#define amdgpu_flat_work_group_size(least, most)
#define DEVICE static inline __attribute__((device, always_inline, convergent))

DEVICE unsigned __lane_id() { return threadIdx.x % 64; }

DEVICE int of_any_lane(int mine, unsigned lane) {
  return __nvvm_shfl_sync_idx_i32(~0u, mine, lane, 63);
}

// A shuffle stays within the caller's group of `width` lanes.
DEVICE int __shfl(int mine, int lane, int width) {
  return of_any_lane(mine, __lane_id() / width * width + lane % width);
}

DEVICE int __shfl_xor(int mine, int bits, int width) {
  const unsigned other = __lane_id() ^ bits;
  return of_any_lane(mine, other / width > __lane_id() / width ? __lane_id() : other);
}

DEVICE unsigned long long __ballot(int condition) {
  unsigned long long lanes;
  const int vote = condition != 0;
  asm volatile("setp.ne.s32 %%p0, %1, 0;\n\tvote.sync.ballot.b64 %0, %%p0, -1;"
               : "=l"(lanes)
               : "r"(vote));
  return lanes;
}

DEVICE int atomicAdd(int *sum, int more) { return __nvvm_atom_add_gen_i(sum, more); }

DEVICE void atomicAdd(unsigned long long *sum, unsigned long long more) {
  __nvvm_atom_add_gen_ll((long long *)sum, more);
}

DEVICE void __threadfence() { __nvvm_membar_gl(); }
