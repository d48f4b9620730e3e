// Checks collectives, sends and receives, and gathers them into batches. As in NCCL, nothing
// compares one rank's calls with another's.
#include <stdlib.h>

#include "library.h"

static _Thread_local struct {
  int depth, error;
  struct batch *batch;
} group;

static int check_arguments(const struct call *call, const struct communicator *c) {
  if (call->type >= TYPES || call->op >= OPS || call->peer < 0 || call->peer >= c->size ||
      call->count > SIZE_MAX / sizeof(double) / MAX_RANKS) {
    return refuse(INVALID_ARGUMENT, "%s: count %zu, type %d, operation %d, root or peer %d of %d",
                  call->name, call->count, call->type, call->op, call->peer, c->size);
  }
  if (call->type == BFLOAT16) TRY(require_version("ncclBfloat16", 21000));
  if (call->op == AVG) TRY(require_version("ncclAvg", 21000));
  return call->what >= SEND ? require_version(call->name, 2700) : SUCCESS;
}

static int locate(const struct call *call, device_address address, size_t bytes, char **backing) {
  if (!bytes) return SUCCESS;
  if (address % width_of(call->type)) {
    return refuse(INVALID_ARGUMENT, "%s: a misaligned buffer", call->name);
  }
  if (!sim_translate(call->name, address, bytes, backing)) return SUCCESS;
  return fail(INVALID_ARGUMENT, "%s: a buffer is not within this device's memory", call->name);
}

static int locate_buffers(struct call *call, const struct communicator *c) {
  size_t part = call->bytes = call->count * width_of(call->type), read = part, written = part;
  bool root = call->peer == c->rank;
  if (call->what == RECEIVE || (call->what == BROADCAST && !root)) read = 0;
  if (call->what == SEND || (call->what == REDUCE && !root)) written = 0;
  if (call->what == REDUCE_SCATTER) read *= c->size;
  if (call->what == ALL_GATHER) written *= c->size;
  TRY(locate(call, call->from, read, &call->source));
  TRY(locate(call, call->to, written, &call->target));
  bool overlap = read && written && call->from < call->to + written && call->to < call->from + read;
  bool in_place = call->from + (read > part ? c->rank * part : 0) ==
                  call->to + (written > part ? c->rank * part : 0);
  if (!overlap || in_place) return SUCCESS;
  return refuse(INVALID_ARGUMENT, "%s: the buffers overlap, but not in place", call->name);
}

static int add_to_group(struct call call, struct communicator *c, struct stream *stream) {
  TRY(require_ready(call.name, c));
  if (sim_resolve_stream(call.name, &stream))
    return fail(CUDA_ERROR, "%s: a bad stream", call.name);
  TRY(check_arguments(&call, c));
  TRY(locate_buffers(&call, c));
  if (!group.batch) {
    group.batch = sim_allocate(sizeof *group.batch);
    *group.batch = (struct batch){.work.step = run_batch, .communicator = c, .stream = stream};
  }
  if (group.batch->communicator != c || group.batch->stream != stream) {
    return refuse(INVALID_USAGE, "A simulated group takes one communicator and one stream");
  }
  struct call **end = &group.batch->calls;
  while (*end) end = &(*end)->next;
  *end = sim_allocate(sizeof call);
  **end = call;
  sim_counters.collectives++;
  return SUCCESS;
}

API int ncclGroupStart(void) {
  TRY(join_job_at_group_start());
  group.depth++;
  return SUCCESS;
}

API int ncclGroupEnd(void) {
  if (!group.depth) return refuse(INVALID_USAGE, "%s: not in a group", __func__);
  if (--group.depth) return SUCCESS;
  require_no_job(__func__);
  struct batch *batch = group.batch;
  int error = group.error;
  group.batch = NULL;
  group.error = SUCCESS;
  if (batch && !error) return launch(batch);
  if (batch) free_calls(batch);
  free(batch);
  return error;
}

// A call on its own is a group of one.
static int submit(struct call call, struct communicator *c, struct stream *stream) {
  group.depth++;
  int status = add_to_group(call, c, stream);
  if (status) group.error = status;
  int launched = ncclGroupEnd();
  return status ? status : launched;
}

#define SUBMIT(kind, ...) \
  submit((struct call){kind, __func__, .count = count, .type = type, __VA_ARGS__}, c, stream)

API int ncclAllReduce(device_address from, device_address to, size_t count, int type, int op,
                      struct communicator *c, struct stream *stream) {
  return SUBMIT(ALL_REDUCE, .from = from, .to = to, .op = op);
}

API int ncclBroadcast(device_address from, device_address to, size_t count, int type, int root,
                      struct communicator *c, struct stream *stream) {
  return SUBMIT(BROADCAST, .from = from, .to = to, .peer = root);
}

API int ncclReduce(device_address from, device_address to, size_t count, int type, int op, int root,
                   struct communicator *c, struct stream *stream) {
  return SUBMIT(REDUCE, .from = from, .to = to, .op = op, .peer = root);
}

API int ncclAllGather(device_address from, device_address to, size_t count, int type,
                      struct communicator *c, struct stream *stream) {
  return SUBMIT(ALL_GATHER, .from = from, .to = to);
}

API int ncclReduceScatter(device_address from, device_address to, size_t count, int type, int op,
                          struct communicator *c, struct stream *stream) {
  return SUBMIT(REDUCE_SCATTER, .from = from, .to = to, .op = op);
}

#if EXPORTS_SINCE(2700)
API int ncclSend(device_address from, size_t count, int type, int peer, struct communicator *c,
                 struct stream *stream) {
  return SUBMIT(SEND, .from = from, .peer = peer);
}

API int ncclRecv(device_address to, size_t count, int type, int peer, struct communicator *c,
                 struct stream *stream) {
  return SUBMIT(RECEIVE, .to = to, .peer = peer);
}
#endif
