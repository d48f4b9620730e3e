// A communicator's life. A start and a launch are each a state that polling moves on: the caller
// polls a non-blocking communicator, and a blocking call polls by itself. A split has a thread.
#include <limits.h>
#include <stdlib.h>

#include "library.h"

#define NO_COLOR (-1)

// The fields that every release's configuration begins with.
struct config {
  size_t size;
  unsigned magic, version;
  int blocking;
};

static struct communicator *create(bool blocking) {
  struct communicator *c = sim_create(COMMUNICATOR, sizeof *c);
  pthread_mutex_init(&c->lock, NULL);
  c->blocking = blocking;
  apply_variables(c);
  c->state = STARTING;
  c->times_cleared = sim_times_cleared();
  sim_counters.inits_waiting++;
  return c;
}

static void join_splitter(struct communicator *c) {
  if (c->has_splitter) pthread_join(c->splitter, NULL);
  c->has_splitter = false;
}

// Work still on a stream finds the communicator destroyed, and ends without doing anything.
static int destroy(const char *caller, struct communicator *c) {
  if (c->callers) return refuse(INVALID_USAGE, "%s: another thread is inside a call", caller);
  join_job_at_abort(c);
  pthread_mutex_lock(&c->lock);
  if (c->child && c->child->resource.kind == DESTROYED) {
    sim_violation(0, "%s: sets the abort flag of a failed child that is already freed", caller);
  }
  c->aborting = true;
  pthread_mutex_unlock(&c->lock);
  join_splitter(c);
  pthread_mutex_lock(&c->lock);
  int status = sim_destroy(caller, c) ? INVALID_ARGUMENT : SUCCESS;
  if (!status) {
    if (c->state == STARTING) sim_counters.inits_waiting--;
    if (c->launching) free_calls(c->launching);
    free(c->launching);
    leave_meeting(c);
  }
  pthread_mutex_unlock(&c->lock);
  return status;
}

static int join(struct communicator *c, struct unique_id id) {
  TRY(open_meeting(c, id));
  bool fails = sim_has_fault(c->resource.device, FAIL_INIT);
  if (!fails && !sim_has_fault(c->resource.device, HANG_INIT)) return take_seat(c);
  c->meeting->sabotaged = true;
  return fails ? fail(SYSTEM_ERROR, "Injected fault: fail_init") : SUCCESS;
}

static int poll_start(struct communicator *c) {
  // Clearing the faults releases the absent rank's peers too, so that a test leaves no thread.
  if (!c->error && c->meeting->sabotaged && c->times_cleared != sim_times_cleared()) {
    c->error = fail(SYSTEM_ERROR, "Injected fault: a rank never joined");
  }
  int status = c->error ? c->error : check_attendance(c);
  if (status == IN_PROGRESS) return status;
  sim_counters.inits_waiting--;
  c->state = READY;
  return status;
}

#if EXPORTS_SINCE(21800)
static struct ballot *ballot_of(struct communicator *c, int rank) {
  return &c->meeting->seats[rank].ballots[c->meeting->seats[c->rank].splits % 2];
}

// Every rank offers an id. The child takes that of the lowest rank of its color.
static int seat_child(struct communicator *c) {
  struct ballot *mine = ballot_of(c, c->rank), *leader = NULL;
  for (int rank = 0; rank < c->size; rank++) {
    struct ballot *other = ballot_of(c, rank);
    if (other->color != mine->color) continue;
    if (!leader) leader = other;
    c->child->size++;
    c->child->rank += other->key < mine->key || (other->key == mine->key && rank < c->rank);
  }
  if (leader != mine) cancel_meeting(mine->id);
  return join(c->child, leader->id);
}

static int poll_split(struct communicator *c) {
  if (c->aborting) return INTERNAL_ERROR;
  if (sim_has_fault(c->resource.device, HANG_SPLIT)) return IN_PROGRESS;
  if (sim_has_fault(c->resource.device, FAIL_SPLIT)) {
    return fail(CUDA_ERROR, "Injected fault: fail_split");
  }
  for (int rank = 0; rank < c->size; rank++) {
    if (c->meeting->seats[rank].splits < c->meeting->seats[c->rank].splits) return IN_PROGRESS;
  }
  if (!c->child) return SUCCESS;
  if (!c->child->size) c->child->error = seat_child(c);
  return poll_start(c->child);
}

// The caller gets the child even if it is half built, and only the parent has the error.
static void *run_split(void *parent) {
  struct communicator *c = parent;
  int status;
  pthread_mutex_lock(&c->lock);
  while ((status = poll_split(c)) == IN_PROGRESS) {
    pthread_mutex_unlock(&c->lock);
    sim_pause();
    pthread_mutex_lock(&c->lock);
  }
  if (status && c->child) {
    cancel_meeting(ballot_of(c, c->rank)->id);
    if (c->child->state == STARTING) sim_counters.inits_waiting--;
    c->child->state = HALF_BUILT;
    c->child->error = SUCCESS;
  }
  __atomic_store_n(c->child_result, c->child, __ATOMIC_RELEASE);
  if (!status) c->child = NULL;
  c->error = status;
  c->state = READY;
  pthread_mutex_unlock(&c->lock);
  return NULL;
}
#endif

// A communicator's calls run in order, even on different streams.
static void enqueue(struct communicator *c, struct batch *batch) {
  sim_enqueue_wait(batch->stream, c->last_launch);
  c->last_launch = sim_enqueue(batch->stream, &batch->work);
  c->launching = NULL;
}

static int poll_locked(struct communicator *c) {
  if (c->state == SPLITTING) return IN_PROGRESS;
  // The first poll does nothing, so a caller that does not loop is caught.
  if (c->state != READY && !c->polls++) return IN_PROGRESS;
  if (c->state == STARTING) return poll_start(c);
  if (c->error) return c->error;
  if (c->is_child && sim_has_fault(c->resource.device, CHILD_ERROR)) {
    return fail(SYSTEM_ERROR, "Injected fault: child_error");
  }
  if (sim_has_fault(c->resource.device, ASYNC_ERROR)) {
    return fail(SYSTEM_ERROR, "Injected fault: async_error");
  }
  if (!c->launching) return SUCCESS;
  if (!prepare_launch(c->launching)) return IN_PROGRESS;
  enqueue(c, c->launching);
  return SUCCESS;
}

API int ncclCommGetAsyncError(struct communicator *c, int *status) {
  if (!c) return refuse(INVALID_ARGUMENT, "%s: a null communicator", __func__);
  // NCCL's poll frees the record of a non-blocking communicator's last call, with no lock.
  if (!c->blocking && c->callers) {
    return refuse(INVALID_USAGE, "%s: another thread is inside a call", __func__);
  }
  pthread_mutex_lock(&c->lock);
  bool live = c->resource.kind == COMMUNICATOR;
  *status = SUCCESS;
  if (live && c->state != HALF_BUILT && (*status = poll_locked(c)) != IN_PROGRESS) {
    c->state = READY;
    c->error = *status;
    c->polls = 0;
  }
  pthread_mutex_unlock(&c->lock);
  if (live && *status == SUCCESS) join_job_since(22600, c);
  return live ? SUCCESS : refuse(INVALID_ARGUMENT, "%s: a destroyed communicator", __func__);
}

static int finish_if_blocking(struct communicator *c) {
  int status = IN_PROGRESS;
  while (c->blocking && status == IN_PROGRESS) {
    TRY(ncclCommGetAsyncError(c, &status));
    if (status == IN_PROGRESS) sim_pause();
  }
  return status;
}

int require_ready(const char *caller, struct communicator *c) {
  if (sim_check(caller, c, COMMUNICATOR)) {
    return fail(INVALID_ARGUMENT, "%s: not a live communicator of the current context", caller);
  }
  pthread_mutex_lock(&c->lock);
  int status = c->state == READY ? c->error : IN_PROGRESS;
  bool half_built = c->state == HALF_BUILT;
  pthread_mutex_unlock(&c->lock);
  if (half_built) return refuse(INTERNAL_ERROR, "%s: the child of a failed split", caller);
  if (status == SUCCESS) join_job_since(21900, c);
  if (status != IN_PROGRESS) return status;
  return refuse(INVALID_USAGE, "%s: the communicator's previous call is still in progress", caller);
}

API int ncclCommCount(struct communicator *c, int *count) {
  TRY(require_ready(__func__, c));
  *count = c->size;
  return SUCCESS;
}

int launch(struct batch *batch) {
  struct communicator *c = batch->communicator;
  c->callers++;
  if (sim_has_fault(c->resource.device, HOLD_LAUNCH)) sim_counters.launches_held++;
  while (sim_has_fault(c->resource.device, HOLD_LAUNCH)) sim_pause();
  // Before 2.23 only a new peer takes a launch off the caller's thread. Connecting rings does not.
  batch->blocking = c->blocking || (version() < 22300 && !has_new_peer(batch));
  bool blocking = batch->blocking;
  while (blocking && !prepare_launch(batch)) sim_pause();
  if (!blocking) begin_job(c);
  pthread_mutex_lock(&c->lock);
  if (blocking) {
    enqueue(c, batch);
  } else {
    c->launching = batch;
    c->state = LAUNCHING;
  }
  pthread_mutex_unlock(&c->lock);
  c->callers--;
  return blocking ? SUCCESS : IN_PROGRESS;
}

static int start(const char *caller, struct communicator **result, int size, struct unique_id id,
                 int rank, bool blocking) {
  log_version();
  *result = NULL;
  if (sim_require_context(caller)) return fail(CUDA_ERROR, "%s: no current context", caller);
  if (rank < 0 || rank >= size || size > MAX_RANKS) {
    return refuse(INVALID_ARGUMENT, "%s: rank %d of %d, of at most %d", caller, rank, size,
                  MAX_RANKS);
  }
  require_no_job(caller);
  struct communicator *c = create(blocking);
  begin_job(c);
  c->rank = rank;
  c->size = size;
  c->error = join(c, id);
  int status = finish_if_blocking(c);
  if (status == SUCCESS || status == IN_PROGRESS)
    *result = c;
  else
    destroy(caller, c);
  return status;
}

API int ncclCommInitRank(struct communicator **result, int size, struct unique_id id, int rank) {
  return start(__func__, result, size, id, rank, true);
}

#if EXPORTS_SINCE(21400)
static int read_config(const struct config *config, bool *blocking) {
  if (!config) return SUCCESS;
  if (config->size < sizeof *config || config->magic != 0xcafebeef ||
      (config->blocking != INT_MIN && config->blocking != 0 && config->blocking != 1)) {
    return refuse(INVALID_ARGUMENT, "The configuration is not initialised");
  }
  *blocking = config->blocking != 0;
  return SUCCESS;
}

API int ncclCommInitRankConfig(struct communicator **result, int size, struct unique_id id,
                               int rank, const struct config *config) {
  bool blocking = true;
  TRY(require_version(__func__, 21400));
  TRY(read_config(config, &blocking));
  return start(__func__, result, size, id, rank, blocking);
}
#endif

#if EXPORTS_SINCE(21800)
API int ncclCommSplit(struct communicator *c, int color, int key, struct communicator **result,
                      const struct config *config) {
  TRY(require_version(__func__, 21800));
  TRY(require_ready(__func__, c));
  bool blocking = c->blocking;
  struct ballot ballot = {.color = color, .key = key};
  TRY(read_config(config, &blocking));
  if (color != NO_COLOR) TRY(create_meeting(&ballot.id));
  *result = NULL;
  require_no_job(__func__);
  begin_job(c);
  join_splitter(c);
  pthread_mutex_lock(&c->lock);
  c->state = SPLITTING;
  c->child = color == NO_COLOR ? NULL : create(blocking);
  if (c->child) c->child->is_child = true;
  c->child_result = result;
  struct seat *seat = &c->meeting->seats[c->rank];
  seat->ballots[(seat->splits + 1) % 2] = ballot;
  seat->splits++;
  if (pthread_create(&c->splitter, NULL, run_split, c)) abort();
  c->has_splitter = true;
  pthread_mutex_unlock(&c->lock);
  sim_counters.splits++;
  // Unlike other calls on a non-blocking communicator, this one never says "in progress".
  return c->blocking ? finish_if_blocking(c) : SUCCESS;
}
#endif

API int ncclCommAbort(struct communicator *c) { return c ? destroy(__func__, c) : SUCCESS; }

// Unlike an abort, this waits for the communicator's work, and so hangs if a peer is gone.
API int ncclCommDestroy(struct communicator *c) {
  if (!c) return SUCCESS;
  if (c->resource.kind == COMMUNICATOR && c->state != READY) {
    return refuse(INVALID_USAGE, "%s: a call is still in progress", __func__);
  }
  sim_wait(c->last_launch);
  return destroy(__func__, c);
}
