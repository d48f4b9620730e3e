// Lets one kernel source compile as CUDA and as plain C.
//
// A kernel takes one struct, `a`, of 8-byte fields, so every launcher passes an array of words.
// It gives the same result for any grid, in blocks of BLOCK_THREADS.
#pragma once

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
typedef unsigned short u16;

// Pastes the precision of the current instantiation onto a name: TYPED(dot) is dot_f32 or dot_f64.
#define PASTE_NOW(name, suffix) name##_##suffix
#define PASTE(name, suffix) PASTE_NOW(name, suffix)
#define TYPED(name) PASTE(name, PRECISION)

#define ARGUMENTS(name, fields)   \
  struct PASTE(name, arguments) { \
    fields                        \
  }

#ifdef __CUDA__

#include <__clang_cuda_builtin_vars.h>

#define BLOCK_THREADS 256
#define MAX_BLOCKS 1024
#define INLINE static inline __attribute__((device, always_inline))
#define KERNEL(name, fields) \
  ARGUMENTS(name, fields);   \
  extern "C" __attribute__((global)) void name(struct PASTE(name, arguments) a)
#define EACH(i, n)                                                     \
  for (i64 i = (i64)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < (n); \
       i += (i64)gridDim.x * BLOCK_THREADS)
#define EACH_ROW(r, n) for (i64 r = blockIdx.x; r < (n); r += gridDim.x)
#define EACH_COLUMN(c, n) for (i64 c = threadIdx.x; c < (n); c += BLOCK_THREADS)
#define SUMMING(...)
#define PREFETCH(address)

#include "grid_sum.h"

// Threads get their slots in no fixed order.
INLINE int take_slot(int *taken) { return __nvvm_atom_add_gen_i(taken, 1); }

// Threads add in no fixed order, so the last bits of such a sum differ from run to run.
INLINE void add_to_f32(float *sum, float term) { __nvvm_atom_add_gen_f(sum, term); }
INLINE void add_to_f64(double *sum, double term) { __nvvm_atom_add_gen_d(sum, term); }

#else

#define INLINE static inline __attribute__((always_inline))

// The linker gathers these entries into one table, from __start_gradring_kernels.
struct kernel_entry {
  const char *name;
  const char *isa;
  void (*run)(const void *arguments);
  u64 argument_bytes;
};

#define QUOTE_NOW(text) #text
#define QUOTE(text) QUOTE_NOW(text)
#define KERNEL(name, fields)                                                                 \
  ARGUMENTS(name, fields);                                                                   \
  static void name(struct PASTE(name, arguments) a);                                         \
  static void PASTE(name, run)(const void *words) {                                          \
    name(*(const struct PASTE(name, arguments) *)words);                                     \
  }                                                                                          \
  static struct kernel_entry PASTE(name, entry)                                              \
      __attribute__((used, aligned(8), section("gradring_kernels"))) = {                     \
          QUOTE(name), QUOTE(ISA), PASTE(name, run), sizeof(struct PASTE(name, arguments))}; \
  static void name(struct PASTE(name, arguments) a)
#define EACH(i, n) for (i64 i = 0; i < (n); i++)
#define PREFETCH(address) __builtin_prefetch(address)
#define EACH_ROW EACH
#define EACH_COLUMN EACH

// Allows the compiler to reorder these sums in the loop that follows, and so to vectorise it.
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define SUMMING(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__))

INLINE int take_slot(int *taken) { return (*taken)++; }
INLINE void add_to_f32(float *sum, float term) { *sum += term; }
INLINE void add_to_f64(double *sum, double term) { *sum += term; }

INLINE void add_to_totals(double *totals, const double *sums, int count) {
  for (int k = 0; k < count; k++) totals[k] += sums[k];
}

#endif
