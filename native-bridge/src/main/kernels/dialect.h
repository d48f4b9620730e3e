// Lets one kernel source compile as CUDA, as HIP and as plain C.
//
// A kernel takes one struct, `a`, of 8-byte fields, so every launcher passes an array of words.
// It gives the same result for any grid, in blocks of BLOCK_THREADS. On the host, one thread does
// the work of the whole grid.
#pragma once

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
typedef unsigned short u16;
typedef unsigned char u8;

// Pastes the precision of the current instantiation onto a name: TYPED(dot) is dot_f32 or dot_f64.
#define PASTE_NOW(name, suffix) name##_##suffix
#define PASTE(name, suffix) PASTE_NOW(name, suffix)
#define TYPED(name) PASTE(name, PRECISION)

#define ARGUMENTS(name, fields)   \
  struct PASTE(name, arguments) { \
    fields                        \
  }

// A kernel whose helpers take its arguments declares those first, and then uses KERNEL_OF.
#define KERNEL(name, fields) \
  ARGUMENTS(name, fields);   \
  KERNEL_OF(name)

#define BLOCK_THREADS 256
#define WARP_THREADS 32

#if defined(__CUDA__) || defined(__HIP__)

#define ON_GPU
#define MAX_BLOCKS 1024
#define INLINE static inline __attribute__((device, always_inline))

#include "intrinsics.h"

#define KERNEL_WITH(attributes, name) \
  extern "C" __attribute__((global, attributes)) void name(struct PASTE(name, arguments) a)
#define KERNEL_OF(name) KERNEL_WITH(USUAL_BOUNDS, name)

// Left alone, the driver gives a long kernel so many registers that few blocks run together. This
// one leaves room for so many on a multiprocessor.
#define LONG_KERNEL(blocks, name, fields) \
  ARGUMENTS(name, fields);                \
  KERNEL_WITH(BOUNDS_FOR(blocks), name)

#define EACH(i, n)                                                     \
  for (i64 i = (i64)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < (n); \
       i += (i64)gridDim.x * BLOCK_THREADS)
#define EACH_ROW(r, n) for (i64 r = blockIdx.x; r < (n); r += gridDim.x)
#define EACH_COLUMN(c, n) for (i64 c = threadIdx.x; c < (n); c += BLOCK_THREADS)
#define SUMMING(...)
#define INDEPENDENT ROLLED
#define PREFETCH(first, count)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

// So many loads of a thread should be under way at once, or it waits for each in turn.
#define READ_AHEAD 4

// Shared variables are volatile, or clang moves their loads above a barrier.
#define SHARED static __attribute__((shared)) volatile
#define BARRIER() __syncthreads()
#define FIRST_THREAD (threadIdx.x == 0)

// A team is a power of two of neighbouring threads, at most a warp, that share one item. Every
// thread makes every round, since a shuffle needs the whole warp: check `item` against `n`.
#define TEAM_THREADS(wanted) (wanted)
#define EACH_TEAM(item, n, threads)                                \
  for (int round = 0, item = threadIdx.x / (threads); round < (n); \
       round += BLOCK_THREADS / (threads), item += BLOCK_THREADS / (threads))
#define LANE(threads) ((int)threadIdx.x & ((threads)-1))

// A row takes a thread for each column, rounded up to a power of two, so short rows share a block.
INLINE int row_threads(i64 columns) {
  if (columns >= BLOCK_THREADS) return BLOCK_THREADS;
  return columns <= 1 ? 1 : 1 << (32 - __builtin_clz((u32)columns - 1));
}
#define EACH_MATRIX_ROW(r, rows, columns)                                                     \
  for (i64 r = (blockIdx.x * BLOCK_THREADS + threadIdx.x) / row_threads(columns); r < (rows); \
       r += gridDim.x * BLOCK_THREADS / row_threads(columns))
#define EACH_MATRIX_COLUMN(c, columns) \
  for (i64 c = LANE(row_threads(columns)); c < (columns); c += row_threads(columns))

#include "reductions.h"

// Threads get their slots in no fixed order.
INLINE int take_slot(int *taken) { return atomic_add_int(taken, 1); }
INLINE void add_count(volatile int *count, int more) { atomic_add_int((int *)count, more); }

#else

#define INLINE static inline __attribute__((always_inline))

// The linker gathers these entries into one table, from __start_gradring_kernels.
struct kernel_entry {
  const char *name;
  const char *isa;
  void (*run)(const void *arguments);
  u64 argument_bytes;
};

// Launchers have room for so many.
#define MAX_ARGUMENT_WORDS 24

#define QUOTE_NOW(text) #text
#define QUOTE(text) QUOTE_NOW(text)
#define KERNEL_OF(name)                                                                      \
  static void name(struct PASTE(name, arguments) a);                                         \
  _Static_assert(sizeof(struct PASTE(name, arguments)) <= 8 * MAX_ARGUMENT_WORDS, #name);    \
  static void PASTE(name, run)(const void *words) {                                          \
    name(*(const struct PASTE(name, arguments) *)words);                                     \
  }                                                                                          \
  static struct kernel_entry PASTE(name, entry)                                              \
      __attribute__((used, aligned(8), section("gradring_kernels"))) = {                     \
          QUOTE(name), QUOTE(ISA), PASTE(name, run), sizeof(struct PASTE(name, arguments))}; \
  static void name(struct PASTE(name, arguments) a)
#define LONG_KERNEL(blocks, name, fields) KERNEL(name, fields)
#define EACH(i, n) for (i64 i = 0; i < (n); i++)
#define EACH_ROW EACH
#define EACH_COLUMN EACH
#define UNROLLED _Pragma("GCC unroll 8")
#define ROLLED
#define READ_AHEAD 1
#define SHARED
#define BARRIER() ((void)0)
#define FIRST_THREAD 1
#define TEAM_THREADS(wanted) 1
#define EACH_TEAM(item, n, threads) for (int item = 0; item < (n); item++)
#define LANE(threads) 0
#define row_threads(columns) 1
#define EACH_MATRIX_ROW(r, rows, columns) EACH (r, rows)
#define EACH_MATRIX_COLUMN EACH
#define sum_over_block(mine) (mine)
#define sum_over_team(mine, threads) (mine)
#define max_over_team(mine, threads) (mine)
#define of_lane(mine, lane) (mine)
#define first_lane_where(condition) ((condition) ? 0 : -1)

// Allows the compiler to reorder these sums in the loop that follows, and so to vectorise it.
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define SUMMING(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__))
#define INDEPENDENT PRAGMA(omp simd)

// Starts to load these elements into the cache. A GPU hides the wait by itself.
#define PREFETCH(first, count)                                          \
  for (i64 byte = 0; byte < (count) * (i64)sizeof *(first); byte += 64) \
  __builtin_prefetch((const char *)(first) + byte)

INLINE int take_slot(int *taken) { return (*taken)++; }
INLINE void add_count(int *count, int more) { *count += more; }

INLINE void add_to_totals(double *totals, const double *sums, int count) {
  for (int k = 0; k < count; k++) totals[k] += sums[k];
}

#endif
