// Usage: mpirun open_mpi [rewrite=N] BYTES...
#include <mpi.h>

#include "sweep.h"

static int rank, ranks;
static float *values;

static void prepare(size_t count) {
  free(values);
  values = filled(aligned_alloc(4096, (count * sizeof(float) + 4095) / 4096 * 4096), count, rank);
  rewritten = values;
}

static float first(void) { return values[0]; }
static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void timed_call(size_t count) {
  MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static double sum_over_ranks(double mine) {
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return mine;
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  sweep(arguments + 1, rank, ranks, (float)(ranks * (ranks + 1)) / 2);
  return MPI_Finalize();
}
