// Usage: mpirun open_mpi_collectives CLOCK_FILE SAMPLES [COLLECTIVE BYTES]...
// Times single calls exactly as SharedStopwatch.java does, which describes the file. For each pair
// it prints the bytes and the median microseconds.
#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define WARM_UP 5

struct slot {
  _Atomic int64_t meetings, start, end;
  int64_t padding[5];
};

static int rank, ranks;
static struct slot *slots;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void meet(void) {
  int64_t meeting = ++slots[rank].meetings;
  for (int peer = 0, found; peer < ranks; peer++) {
    // The probe yields, and sends on what a call that has returned left queued.
    while (slots[peer].meetings < meeting) {
      MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
  }
}

static void call(const char *name, int count, float *values, float *other) {
  MPI_Comm all = MPI_COMM_WORLD;
  int part = count < ranks ? 1 : count / ranks;
  if (!strcmp(name, "barrier")) {
    MPI_Barrier(all);
  } else if (!strcmp(name, "allreduce")) {
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, all);
  } else if (!strcmp(name, "bcast")) {
    MPI_Bcast(values, count, MPI_FLOAT, 0, all);
  } else if (!strcmp(name, "reduce")) {
    MPI_Reduce(values, other, count, MPI_FLOAT, MPI_SUM, 0, all);
  } else if (!strcmp(name, "allgather")) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, values, part, MPI_FLOAT, all);
  } else if (!strcmp(name, "reduce_scatter_block")) {
    MPI_Reduce_scatter_block(values, other, part, MPI_FLOAT, MPI_SUM, all);
  } else if (!strcmp(name, "reduce_scatter")) {
    int parts[ranks];
    for (int peer = 0; peer < ranks; peer++) parts[peer] = part;
    MPI_Reduce_scatter(values, other, parts, MPI_FLOAT, MPI_SUM, all);
  } else if (!strcmp(name, "alltoall")) {
    MPI_Alltoall(values, part, MPI_FLOAT, other, part, MPI_FLOAT, all);
  } else {
    MPI_Abort(all, 2);
  }
}

static double once(const char *name, int count, float *values, float *other) {
  meet();
  slots[rank].start = now();
  call(name, count, values, other);
  slots[rank].end = now();
  meet();
  int64_t first = INT64_MAX, last = 0;
  for (int peer = 0; peer < ranks; peer++) {
    if (slots[peer].start < first) first = slots[peer].start;
    if (slots[peer].end > last) last = slots[peer].end;
  }
  return (double)(last - first) / 1e3;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(const char *name, int count, int samples) {
  size_t length = (size_t)(count + ranks);
  float *values = malloc(2 * length * sizeof(float));
  for (size_t i = 0; i < 2 * length; i++) values[i] = 1;
  double times[samples];
  for (int i = -WARM_UP; i < samples; i++) {
    times[i < 0 ? 0 : i] = once(name, count, values, values + length);
  }
  free(values);
  qsort(times, (size_t)samples, sizeof *times, ascending);
  return times[samples / 2];
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  slots = mmap(NULL, (size_t)ranks * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED,
               open(arguments[1], O_RDWR), 0);
  if (slots == MAP_FAILED) MPI_Abort(MPI_COMM_WORLD, 2);
  for (int i = 3; i + 1 < count; i += 2) {
    int bytes = atoi(arguments[i + 1]);
    double time = median(arguments[i], bytes / (int)sizeof(float), atoi(arguments[2]));
    if (rank == 0) printf("%d %.1f\n", bytes, time);
  }
  return MPI_Finalize();
}
