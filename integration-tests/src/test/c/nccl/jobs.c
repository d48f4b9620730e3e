// From 2.14 to 2.26, NCCL keeps the job behind a non-blocking call in the calling thread's own
// storage, where it stays until something joins it. What joins it depends on the version:
//
//   2.14 to 2.18   ncclGroupStart or ncclCommAbort, on the same thread only
//   2.19 to 2.25   the communicator's next call or its abort, on any thread, but not a poll
//   2.26           the same, and a poll that reports success
//
// The real library crashes or corrupts its heap where this file reports a violation.
#include <stdlib.h>

#include "library.h"

// Never freed, so that a communicator can still point to that of an ended thread.
struct thread_storage {
  struct communicator *job;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t key;

static void end_thread(void *ended) {
  struct thread_storage *storage = ended;
  pthread_mutex_lock(&lock);
  if (storage->job) sim_violation(0, "A thread has ended, and NCCL keeps a job in its storage");
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void create_key(void) {
  if (pthread_key_create(&key, end_thread)) abort();
}

static struct thread_storage *own_storage(void) {
  if (!pthread_getspecific(key)) {
    pthread_setspecific(key, sim_allocate(sizeof(struct thread_storage)));
  }
  return pthread_getspecific(key);
}

static void join_job(struct communicator *c) {
  if (c->job_storage) c->job_storage->job = NULL;
  c->job_storage = NULL;
}

static bool is_linked_to_communicator(void) { return version() >= 21900; }

void begin_job(struct communicator *c) {
  if (c->blocking || version() >= 22700) return;
  pthread_mutex_lock(&lock);
  join_job(c);
  c->job_storage = own_storage();
  c->job_storage->job = c;
  pthread_mutex_unlock(&lock);
}

// From 2.18.3 every call does this. The simulation keeps the stricter rule of the range.
int join_job_at_group_start(void) {
  if (is_linked_to_communicator()) return SUCCESS;
  pthread_mutex_lock(&lock);
  struct communicator *c = own_storage()->job;
  bool done = !c || (c->state == READY && !c->error);
  if (c && done) join_job(c);
  pthread_mutex_unlock(&lock);
  return done ? SUCCESS : refuse(INVALID_USAGE, "ncclGroupStart: the thread's job is unfinished");
}

void join_job_since(int since, struct communicator *c) {
  if (version() < since) return;
  pthread_mutex_lock(&lock);
  join_job(c);
  pthread_mutex_unlock(&lock);
}

void join_job_at_abort(struct communicator *c) {
  pthread_mutex_lock(&lock);
  if (is_linked_to_communicator() || c->job_storage == own_storage()) {
    join_job(c);
  } else if (c->job_storage && c->state != READY) {
    sim_violation(0, "ncclCommAbort: frees a communicator under the job of another thread");
  }
  pthread_mutex_unlock(&lock);
}

// The new job would overwrite the old one, and follow its list of communicators to a dead link.
void require_no_job(const char *caller) {
  pthread_mutex_lock(&lock);
  struct communicator *c = own_storage()->job;
  if (c) {
    sim_violation(0, "%s: this thread's storage still holds an earlier call's job", caller);
    join_job(c);
  }
  pthread_mutex_unlock(&lock);
}
