// The state of one launch while it runs. Blocks run one after another, in a seeded order.
#pragma once

#include "mode.h"
#include "program.h"

#define WARPS (THREADS_PER_BLOCK / WARP_SIZE)
#define ALL_LANES (~0ull >> (64 - WARP_SIZE))
#define MAX_FINDINGS 4

// One register across a warp. Bits above an operand's width are arbitrary.
typedef uint64_t lanes[WARP_SIZE];

// Sign-extends or zero-extends a value of the type to 64 bits.
static inline uint64_t extend(uint64_t value, struct type type) {
  uint64_t sign = (uint64_t)(type.kind == 's') << (type.bits - 1);
  return ((value & ~0ull >> (64 - type.bits)) ^ sign) - sign;
}

// Lanes that run together from `next` until they reach `end`.
struct path {
  int next, end;
  uint64_t mask;
};

struct warp {
  lanes *registers;
  int first_thread;
  // A branch splits a path in two with fewer lanes each, which bounds the depth.
  struct path paths[2 * WARP_SIZE];
  int depth;
  uint64_t waiting;  // lanes at the barrier or shuffle `waiting_at`
  int waiting_at;
};

// An allocation or a variable.
struct region {
  const char *name;  // null for an allocation
  enum space space;
  uint64_t address;
  size_t bytes;
  char *backing;
  int64_t sectors_loaded;
  struct history *histories;  // one for each 2^granularity bytes, the narrowest access so far
  int granularity;
};

// What one instruction of a warp accesses in one region.
struct accesses {
  int count, threads[WARP_SIZE];
  size_t offsets[WARP_SIZE];
};

struct ptx_launch {
  struct work work;
  struct ptx_module *module;
  const struct program *program;
  const struct kernel *kernel;
  int blocks, block;
  int blocks_with_work;
  bool block_has_work;  // it has written to an allocation
  uint64_t random;
  struct warp warps[WARPS];
  struct region *allocations, *variables;
  int allocation_count;
  struct ordering *ordering;
  const struct instruction *current;
  struct finding {
    const char *kind;
    int line;
  } findings[MAX_FINDINGS];
  int finding_count;
  bool stopped;  // by a fault that a GPU would not survive either
  uint64_t words[];
};

// SplitMix64.
static inline uint32_t random_below(struct ptx_launch *launch, uint32_t bound) {
  uint64_t z = launch->random += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return (z >> 32) * bound >> 32;
}

// launch.c. Reports a fault at the current instruction, once for each kind and line.
void report(struct ptx_launch *launch, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
char *module_variable(struct ptx_module *module, int index);

// warps.c
void run_block(struct ptx_launch *launch);

// arithmetic.c
void compute(const struct instruction *in, lanes *registers, uint64_t mask);
uint64_t add_values(struct type type, uint64_t a, uint64_t b);

// accesses.c
void access_memory(struct ptx_launch *launch, struct warp *warp, uint64_t mask);

// races.c. Threads are numbered within the current block.
void start_block_ordering(struct ptx_launch *launch);
void note_barrier(struct ptx_launch *launch);
void note_fence(struct ptx_launch *launch, int thread);
void note_accesses(struct ptx_launch *launch, struct region *region,
                   const struct accesses *accesses, size_t bytes);
void free_ordering(struct ordering *ordering);
