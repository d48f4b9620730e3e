// Times a peer's call exactly as `gradring bench` times Gradring's: the median of 15 batches of
// about 10 ms, after a warm-up, averaged over the ranks. Prints a line of bytes and microseconds a
// size.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCHES 15

// What a peer supplies. `first` reads back an element of the result, which is checked.
static void prepare(size_t count);
static void timed_call(size_t count);
static float first(void);
static void barrier(void);
static double sum_over_ranks(double mine);

// A peer whose calls only queue work sets this to a function that waits for it.
static void (*wait_for_queued)(void);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double batch(size_t count, int calls, int ranks) {
  barrier();
  double start = now();
  for (int i = 0; i < calls; i++) timed_call(count);
  if (wait_for_queued) wait_for_queued();
  return sum_over_ranks((now() - start) / calls) / ranks;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sweep(char **sizes, int rank, int ranks, float expected) {
  for (; *sizes; sizes++) {
    size_t count = strtoull(*sizes, NULL, 10) / sizeof(float);
    prepare(count);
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
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++) times[i] = batch(count, calls, ranks);
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%s %.3f\n", *sizes, times[BATCHES / 2]);
    fflush(stdout);
  }
}

static inline float *filled(float *values, size_t count, int rank) {
  for (size_t i = 0; i < count; i++) values[i] = (float)rank + 1;
  return values;
}
