// Moves data between ranks, a chunk at a time and without ever waiting. A rank touches only what
// its own call describes, so mismatched calls hang or give wrong data, but cannot crash.
#include <stdlib.h>
#include <string.h>

#include "library.h"

// A reduce-scatter's chunk holds a piece for every rank.
static size_t stride_of(const struct call *call, int ranks) {
  return call->what == REDUCE_SCATTER ? CHUNK_BYTES / ranks / 8 * 8 : CHUNK_BYTES;
}

static void publish(struct communicator *c, struct call *call, size_t bytes) {
  struct seat *seat = &c->meeting->seats[c->rank];
  char *chunk = seat->chunks[(seat->rounds + 1) % 2];
  int pieces = call->what == REDUCE_SCATTER ? c->size : call->source != NULL;
  for (int i = 0; i < pieces; i++) {
    memcpy(chunk + i * stride_of(call, c->size), call->source + i * call->bytes + call->done,
           bytes);
  }
  seat->rounds++;
  call->posted = true;
}

static bool step_collective(struct communicator *c, struct call *call, size_t bytes) {
  if (!call->posted) publish(c, call, bytes);
  struct seat *seats = c->meeting->seats;
  uint64_t round = seats[c->rank].rounds;
  size_t offset = call->what == REDUCE_SCATTER ? c->rank * stride_of(call, c->size) : 0;
  const char *parts[MAX_RANKS];
  for (int rank = 0; rank < c->size; rank++) {
    if (seats[rank].rounds < round) return false;
    parts[rank] = seats[rank].chunks[round % 2] + offset;
  }
  if (!call->target) return true;
  char *target = call->target + call->done;
  if (call->what == BROADCAST) {
    memcpy(target, parts[call->peer], bytes);
  } else if (call->what == ALL_GATHER) {
    for (int rank = 0; rank < c->size; rank++)
      memcpy(target + rank * call->bytes, parts[rank], bytes);
  } else {
    reduce(call->type, call->op, target, parts, c->size, bytes);
  }
  return true;
}

// A send ends only when its peer has taken the data, so a pair that needs a group deadlocks.
static bool step_send(struct communicator *c, struct call *call, size_t bytes) {
  struct mailbox *box = &c->meeting->seats[c->rank].outboxes[call->peer];
  if (!call->posted) {
    memcpy(box->chunk, call->source + call->done, bytes);
    box->sent++;
    call->posted = true;
  }
  return box->received == box->sent;
}

static bool step_receive(struct communicator *c, struct call *call, size_t bytes) {
  struct mailbox *box = &c->meeting->seats[call->peer].outboxes[c->rank];
  if (box->received == box->sent) return false;
  memcpy(call->target + call->done, box->chunk, bytes);
  box->received++;
  return true;
}

// Returns whether the call moved on by a chunk.
static bool step(struct communicator *c, struct call *call) {
  size_t left = call->bytes - call->done, stride = stride_of(call, c->size);
  size_t bytes = left < stride ? left : stride;
  bool moved = call->what == SEND      ? step_send(c, call, bytes)
               : call->what == RECEIVE ? step_receive(c, call, bytes)
                                       : step_collective(c, call, bytes);
  if (!moved) return false;
  call->done += bytes;
  call->posted = false;
  return true;
}

// Calls in one lane keep their order. There is a lane to each peer, one from it, and one for all
// collectives.
static uint64_t lane_of(const struct call *call) {
  if (call->what < SEND) return 1;
  return 2ull << (2 * call->peer + (call->what == RECEIVE));
}

static bool run_calls(struct communicator *c, struct call *calls) {
  uint64_t busy_lanes;
  bool moved;
  do {
    busy_lanes = moved = false;
    for (struct call *call = calls; call; call = call->next) {
      if (call->done == call->bytes || busy_lanes & lane_of(call)) continue;
      busy_lanes |= lane_of(call);
      moved |= step(c, call);
    }
  } while (moved);
  return !busy_lanes;
}

bool run_batch(struct work *work) {
  struct batch *batch = (struct batch *)work;
  struct communicator *c = batch->communicator;
  pthread_mutex_lock(&c->lock);
  bool stalled = c->error || sim_has_fault(c->resource.device, ASYNC_ERROR);
  bool finished = c->resource.kind == DESTROYED || (!stalled && run_calls(c, batch->calls));
  pthread_mutex_unlock(&c->lock);
  if (finished) free_calls(batch);
  return finished;
}

void free_calls(struct batch *batch) {
  for (struct call *call; (call = batch->calls); free(call)) batch->calls = call->next;
}
