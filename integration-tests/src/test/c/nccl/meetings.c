// Unique ids, and how ranks find each other. An id names a System V segment that is marked for
// removal at once: Linux still lets ranks attach, and frees it when the last one leaves or dies.
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <unistd.h>

#include "library.h"

// The maker of an id keeps its segment until every rank has come, as NCCL keeps its listener.
static struct listener {
  struct meeting *meeting;
  struct listener *next;
} * listeners;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_full(struct meeting *meeting) {
  int joined = meeting->joined;
  return joined && joined == meeting->size;
}

// Lets go of the meeting that the id names, and of all that are full.
void cancel_meeting(struct unique_id id) {
  pthread_mutex_lock(&lock);
  for (struct listener **link = &listeners, *listener; (listener = *link);) {
    if (listener->meeting->nonce == id.nonce || is_full(listener->meeting)) {
      *link = listener->next;
      shmdt(listener->meeting);
      free(listener);
    } else {
      link = &listener->next;
    }
  }
  pthread_mutex_unlock(&lock);
}

int create_meeting(struct unique_id *id) {
  *id = (struct unique_id){0};
  if (getentropy(&id->nonce, sizeof id->nonce)) return fail(SYSTEM_ERROR, "No random numbers");
  id->segment = shmget(IPC_PRIVATE, sizeof(struct meeting), SHM_NORESERVE | 0600);
  if (id->segment < 0) return fail(SYSTEM_ERROR, "shmget: %s", strerror(errno));
  struct meeting *meeting = shmat(id->segment, NULL, 0);
  shmctl(id->segment, IPC_RMID, NULL);
  if (meeting == (void *)-1) return fail(SYSTEM_ERROR, "Cannot attach shared memory");
  meeting->nonce = id->nonce;
  struct listener *listener = sim_allocate(sizeof *listener);
  pthread_mutex_lock(&lock);
  *listener = (struct listener){meeting, listeners};
  listeners = listener;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

API int ncclGetUniqueId(struct unique_id *id) {
  sim_counters.unique_ids++;
  return create_meeting(id);
}

int open_meeting(struct communicator *c, struct unique_id id) {
  if (!id.nonce) return refuse(INVALID_ARGUMENT, "The id is not from ncclGetUniqueId");
  struct meeting *meeting = shmat(id.segment, NULL, 0);
  if (meeting != (void *)-1) c->meeting = meeting;
  if (c->meeting && c->meeting->nonce == id.nonce) return SUCCESS;
  return fail(SYSTEM_ERROR, "Nothing listens at the unique id: it is spent, or its maker is gone");
}

int take_seat(struct communicator *c) {
  struct seat *seat = &c->meeting->seats[c->rank];
  int size = 0;
  if (!atomic_compare_exchange_strong(&c->meeting->size, &size, c->size) && size != c->size) {
    return refuse(INVALID_USAGE, "One id for communicators of %d and %d ranks", size, c->size);
  }
  if (atomic_exchange(&seat->taken, true)) {
    return refuse(INVALID_USAGE, "Rank %d has already used this unique id", c->rank);
  }
  const char *host = version() < 2500 ? NULL : getenv("NCCL_HOSTID");
  if (host)
    snprintf(seat->host, sizeof seat->host, "%s", host);
  else
    gethostname(seat->host, sizeof seat->host - 1);
  // NCCL compares PCI addresses, which the MIG slices of a GPU share.
  seat->device = sim_whole_gpu(c->resource.device);
  seat->process = getpid();
  c->meeting->joined++;
  return SUCCESS;
}

int check_attendance(struct communicator *c) {
  if (!is_full(c->meeting)) return IN_PROGRESS;
  cancel_meeting((struct unique_id){0});
  const char *sharing = getenv("NCCL_MULTI_RANK_GPU_ENABLE");
  if (sharing && !strcmp(sharing, "1")) return SUCCESS;
  struct seat *seats = c->meeting->seats;
  for (int i = 0; i < c->size; i++) {
    for (int j = 0; j < i; j++) {
      if (seats[i].device != seats[j].device || strcmp(seats[i].host, seats[j].host)) continue;
      return refuse(INVALID_USAGE,
                    "Duplicate GPU detected : rank %d and rank %d both on CUDA device %d", j, i,
                    seats[i].device);
    }
  }
  return SUCCESS;
}

void leave_meeting(struct communicator *c) {
  if (c->meeting) shmdt(c->meeting);
  c->meeting = NULL;
}
