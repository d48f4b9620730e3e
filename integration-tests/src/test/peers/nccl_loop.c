// A plain loop over a blocking NCCL communicator with one GPU to a rank. It waits for each call,
// or queues a batch of calls and waits once.
// Usage: nccl_loop RANKS sum|avg waiting|queued BYTES...
#include <dlfcn.h>
#include <string.h>

#include "forked.h"

#define LARGEST (128 << 20)
#define NCCL_FLOAT32 7
#define NOT_READY 600

struct id {
  char bytes[128];
};

static void *symbol(const char *library, const char *name) {
  void *handle = dlopen(library, RTLD_NOW);
  void *found = handle ? dlsym(handle, name) : NULL;
  if (!found) exit(fprintf(stderr, "%s\n", dlerror()));
  return found;
}

static void check(int status, const char *name) {
  if (status) exit(fprintf(stderr, "%s failed with %d\n", name, status));
}

#define CALL(library, name, types, ...) \
  check(((int(*) types)symbol(library, name))(__VA_ARGS__), name)
#define CUDA(...) CALL("libcuda.so.1", __VA_ARGS__)
#define NCCL(...) CALL("libnccl.so.2", __VA_ARGS__)

static void *tensor, *stream, *communicator;
static int op;
static int (*nccl_all_reduce)(void *, void *, size_t, int, int, void *, void *);
static int (*stream_query)(void *);

static void prepare(size_t count) {
  float *values = filled(malloc(count * sizeof(float)), count, rank);
  CUDA("cuMemcpyHtoD_v2", (void *, void *, size_t), tensor, values, count * sizeof(float));
  CUDA("cuCtxSynchronize", (void *), NULL);
  free(values);
}

static float first(void) {
  float value;
  CUDA("cuMemcpyDtoH_v2", (void *, void *, size_t), &value, tensor, sizeof value);
  return value;
}

static void wait_for_stream(void) {
  int status;
  while ((status = stream_query(stream)) == NOT_READY) continue;
  check(status, "cuStreamQuery");
}

static void timed_call(size_t count) {
  check(nccl_all_reduce(tensor, tensor, count, NCCL_FLOAT32, op, communicator, stream),
        "ncclAllReduce");
  if (!wait_for_queued) wait_for_stream();
}

int main(int count, char **arguments) {
  (void)count;
  struct id *id = shared(sizeof *id);
  fork_ranks(atoi(arguments[1]));
  op = strcmp(arguments[2], "avg") ? 0 : 4;
  if (strcmp(arguments[3], "queued") == 0) wait_for_queued = wait_for_stream;
  void *context;
  CUDA("cuInit", (unsigned), 0);
  CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, rank);
  CUDA("cuCtxSetCurrent", (void *), context);
  CUDA("cuStreamCreate", (void **, unsigned), &stream, 1);
  CUDA("cuMemAlloc_v2", (void **, size_t), &tensor, LARGEST);
  if (rank == 0) NCCL("ncclGetUniqueId", (struct id *), id);
  barrier();
  NCCL("ncclCommInitRank", (void **, int, struct id, int), &communicator, ranks, *id, rank);
  nccl_all_reduce = symbol("libnccl.so.2", "ncclAllReduce");
  stream_query = symbol("libcuda.so.1", "cuStreamQuery");
  sweep(arguments + 4, rank, ranks, (float)((op ? 1 : ranks) * (ranks + 1)) / 2);
}
