// The memory's limit for two ranks: each sums its half straight from both tensors, into both.
// Usage: limit [rewrite=N] BYTES...
#define _GNU_SOURCE
#include <sched.h>

#include "forked.h"

#define LARGEST (128 << 20)

static float *tensors[2];

static void prepare(size_t count) { rewritten = filled(tensors[rank], count, rank); }
static float first(void) { return tensors[rank][0]; }

static void timed_call(size_t count) {
  float *restrict a = tensors[0], *restrict b = tensors[1];
  barrier();
  for (size_t i = count / 2 * rank, end = rank ? count : count / 2; i < end; i++)
    a[i] = b[i] = a[i] + b[i];
  barrier();
}

int main(int count, char **arguments) {
  (void)count;
  tensors[0] = shared(LARGEST);
  tensors[1] = shared(LARGEST);
  fork_ranks(2);
  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(rank, &core);
  sched_setaffinity(0, sizeof core, &core);
  sweep(arguments + 1, rank, ranks, 3);
}
