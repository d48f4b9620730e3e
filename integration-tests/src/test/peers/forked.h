// Ranks as forked processes that meet in shared memory.
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "sweep.h"

static int rank, ranks;
static struct seat {
  _Alignas(128) atomic_long step;
  double value;
} * seats;

static void *shared(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void fork_ranks(int count) {
  ranks = count;
  seats = shared(ranks * sizeof *seats);
  for (int next = 1; next < ranks && rank == 0; next++) {
    if (fork() == 0) rank = next;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(300);
}

static void barrier(void) {
  static long step;
  atomic_store_explicit(&seats[rank].step, ++step, memory_order_release);
  for (int peer = 0; peer < ranks; peer++) {
    while (atomic_load_explicit(&seats[peer].step, memory_order_acquire) < step) continue;
  }
}

static double sum_over_ranks(double mine) {
  seats[rank].value = mine;
  barrier();
  double sum = 0;
  for (int peer = 0; peer < ranks; peer++) sum += seats[peer].value;
  barrier();
  return sum;
}
