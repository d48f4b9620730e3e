// What a launch waits for on the host before its kernel reaches the stream.
#include "library.h"

// Both ends must ask for a direction, and a group asks for all of its own at once.
static bool connect_peer(struct communicator *c, const struct call *call) {
  struct seat *mine = &c->meeting->seats[c->rank], *theirs = &c->meeting->seats[call->peer];
  if (call->peer == c->rank) return true;
  if (sim_has_fault(c->resource.device, HANG_CONNECT)) return false;
  if (call->what == SEND) {
    mine->sends_to[call->peer] = true;
    return theirs->receives_from[c->rank];
  }
  mine->receives_from[call->peer] = true;
  return theirs->sends_to[c->rank];
}

static bool connect_rings(struct communicator *c, bool blocking) {
  struct seat *seats = c->meeting->seats;
  if (!c->connects_lazily) return true;
  if (blocking && !seats[c->rank].has_rings) sim_counters.blocking_ring_connections++;
  seats[c->rank].has_rings = true;
  for (int rank = 0; rank < c->size; rank++) {
    if (!seats[rank].has_rings) return false;
  }
  return true;
}

// In GROUP mode a launch waits for one from every rank of the process.
static bool meet_process(struct communicator *c, struct batch *batch) {
  struct seat *seats = c->meeting->seats, *mine = &seats[c->rank];
  if (!c->launches_in_group) return true;
  if (!batch->counted) mine->launches++;
  batch->counted = true;
  for (int rank = 0; rank < c->size; rank++) {
    if (seats[rank].process == mine->process && seats[rank].launches < mine->launches) return false;
  }
  return true;
}

bool has_new_peer(const struct batch *batch) {
  struct communicator *c = batch->communicator;
  struct seat *mine = &c->meeting->seats[c->rank];
  for (struct call *call = batch->calls; call; call = call->next) {
    if (call->what < SEND || call->peer == c->rank) continue;
    if (!(call->what == SEND ? mine->sends_to : mine->receives_from)[call->peer]) return true;
  }
  return false;
}

bool prepare_launch(struct batch *batch) {
  struct communicator *c = batch->communicator;
  bool connected = true;
  for (struct call *call = batch->calls; call; call = call->next) {
    connected &= call->what >= SEND ? connect_peer(c, call) : connect_rings(c, batch->blocking);
  }
  return connected && meet_process(c, batch);
}
