// What the simulated NCCL's files share. Functions that return an int return NCCL's status.
#pragma once

#include <pthread.h>

#include "../simulator.h"

#define MAX_RANKS 16
#define CHUNK_BYTES (1u << 20)

// A build with FIXED_VERSION leaves out the calls that its release lacks.
#ifdef FIXED_VERSION
#define EXPORTS_SINCE(code) (FIXED_VERSION >= (code))
#else
#define EXPORTS_SINCE(code) 1
#endif

enum {
  SUCCESS,
  CUDA_ERROR,
  SYSTEM_ERROR,
  INTERNAL_ERROR,
  INVALID_ARGUMENT,
  INVALID_USAGE,
  REMOTE_ERROR,
  IN_PROGRESS
};
enum type { INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16, TYPES };
enum op { SUM, PROD, MAX, MIN, AVG, OPS };

struct unique_id {
  int64_t segment;
  uint64_t nonce;
  char unused[112];
};

// One rank's part of the shared memory. No rank gets more than a round ahead of another, so two
// buffers, used in turn, are enough.
struct seat {
  _Atomic bool taken;
  char host[128];
  int device, process;
  _Atomic uint64_t rounds, splits, launches;
  _Atomic bool has_rings, sends_to[MAX_RANKS], receives_from[MAX_RANKS];  // connections asked for
  struct ballot {
    int color, key;
    struct unique_id id;
  } ballots[2];
  char chunks[2][CHUNK_BYTES];
  struct mailbox {
    _Atomic uint64_t sent, received;
    char chunk[CHUNK_BYTES];
  } outboxes[MAX_RANKS];
};

// The memory that a unique id names and that a communicator's ranks share.
struct meeting {
  uint64_t nonce;
  _Atomic int size, joined;
  _Atomic bool sabotaged;  // an injected fault keeps a rank away
  struct seat seats[MAX_RANKS];
};

struct communicator {
  struct resource resource;
  pthread_mutex_t lock;
  struct meeting *meeting;
  int rank, size, error;
  bool blocking, connects_lazily, launches_in_group, is_child;
  _Atomic int callers;  // threads that are inside a launch
  enum { READY, STARTING, SPLITTING, LAUNCHING, HALF_BUILT } state;
  int polls;                // since the call in progress began
  int times_cleared;        // when the start began
  struct batch *launching;  // accepted, but not yet on its stream
  struct mark last_launch;
  struct communicator *child, **child_result;  // a child stays linked unless its split succeeds
  pthread_t splitter;
  bool has_splitter, aborting;
  struct thread_storage *job_storage;  // which holds the last call's job, until that is joined
};

struct call {
  enum { ALL_REDUCE, BROADCAST, REDUCE, ALL_GATHER, REDUCE_SCATTER, SEND, RECEIVE } what;
  const char *name;
  device_address from, to;
  size_t count;
  enum type type;
  enum op op;
  int peer;  // or the root
  char *source, *target;
  size_t bytes, done;  // of one rank's part
  bool posted;         // the chunk at `done` is in shared memory
  struct call *next;
};

// One call, or a group of them, as an item on a stream.
struct batch {
  struct work work;
  struct communicator *communicator;
  struct stream *stream;
  struct call *calls;
  bool counted;   // among the rank's launches
  bool blocking;  // the caller's own thread launches it
};

// diagnostics.c. `fail` logs an error; `refuse` also counts it as the caller's violation.
int fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define refuse(status, ...) fail(sim_violation(status, __VA_ARGS__), __VA_ARGS__)
int version(void);
int require_version(const char *feature, int since);
void log_version(void);

// meetings.c
int create_meeting(struct unique_id *id);
void cancel_meeting(struct unique_id id);
int open_meeting(struct communicator *c, struct unique_id id);
int take_seat(struct communicator *c);
int check_attendance(struct communicator *c);
void leave_meeting(struct communicator *c);

// communicators.c
int require_ready(const char *caller, struct communicator *c);
int launch(struct batch *batch);

// jobs.c
void begin_job(struct communicator *c);
int join_job_at_group_start(void);
void join_job_since(int version, struct communicator *c);
void join_job_at_abort(struct communicator *c);
void require_no_job(const char *caller);

// variables.c
void apply_variables(struct communicator *c);

// connections.c. Does what it can without waiting, and returns whether the kernel may start.
bool prepare_launch(struct batch *batch);
bool has_new_peer(const struct batch *batch);

// exchange.c
bool run_batch(struct work *work);
void free_calls(struct batch *batch);

// reductions.c
size_t width_of(enum type type);
void reduce(enum type type, enum op op, void *result, const char **parts, int ranks, size_t bytes);
