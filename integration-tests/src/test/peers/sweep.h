// Times a peer's call exactly as `gradring bench` times Gradring's: the median of 15 batches of
// about 10 ms, after a warm-up, averaged over the ranks. Prints a line of bytes and microseconds a
// size. With `rewrite=N` before the sizes, it times as `gradring bench --rewrite --iters N` does.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCHES 15
#define PIECE 16384

// What a peer supplies. `first` reads back an element of the result, which is checked.
static void prepare(size_t count);
static void timed_call(size_t count);
static float first(void);
static void barrier(void);
static double sum_over_ranks(double mine);

// A peer whose calls only queue work sets this to a function that waits for it.
static void (*wait_for_queued)(void);

// A peer that can be timed with `rewrite` points this at its buffer in `prepare`.
static float *rewritten;
static float *gradient;

static inline float *filled(float *values, size_t count, int rank) {
  for (size_t i = 0; i < count; i++) values[i] = (float)rank + 1;
  return values;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double back_to_back(size_t count, int calls) {
  barrier();
  double start = now();
  for (int i = 0; i < calls; i++) timed_call(count);
  if (wait_for_queued) wait_for_queued();
  return now() - start;
}

static double each_after_rewriting(size_t count, int calls) {
  double spent = 0;
  for (int i = 0; i < calls; i++) {
    // In pieces, since one large memcpy would bypass the cache, which the JVM's copy does not.
    for (size_t at = 0; at < count; at += PIECE)
      memcpy(rewritten + at, gradient + at,
             (count - at < PIECE ? count - at : PIECE) * sizeof(float));
    spent += back_to_back(count, 1);
  }
  return spent;
}

static double batch(size_t count, int calls, int ranks) {
  double spent = gradient ? each_after_rewriting(count, calls) : back_to_back(count, calls);
  return sum_over_ranks(spent / calls) / ranks;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sweep(char **sizes, int rank, int ranks, float expected) {
  int fixed_calls = 0, rewrites = sscanf(*sizes, "rewrite=%d", &fixed_calls) == 1;
  for (sizes += rewrites; *sizes; sizes++) {
    size_t count = strtoull(*sizes, NULL, 10) / sizeof(float);
    prepare(count);
    if (rewrites) gradient = filled((float *)realloc(gradient, count * sizeof(float)), count, rank);
    barrier();
    timed_call(count);
    if (wait_for_queued) wait_for_queued();
    if (first() != expected) {
      fprintf(stderr, "%s bytes reduced to %g, not %g\n", *sizes, first(), expected);
      exit(1);
    }
    int calls = 1;
    for (double spent = 0; spent < 50e3;) {
      double each = batch(count, calls, ranks);
      spent += each * calls;
      calls = 1e4 / each > 4.0 * calls ? 4 * calls : 1e4 < each ? 1 : (int)(1e4 / each);
    }
    if (fixed_calls) calls = fixed_calls;
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++) times[i] = batch(count, calls, ranks);
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%s %.3f\n", *sizes, times[BATCHES / 2]);
    fflush(stdout);
  }
}
