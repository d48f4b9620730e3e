// What the simulated driver shares between its own files and with the simulated NCCL and cuBLAS.
// Functions that return an int return a CUDA status, and have already reported any violation.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))
#define MAX_DEVICES 16
#define TRY(call)                \
  do {                           \
    int failure = (call);        \
    if (failure) return failure; \
  } while (0)

#define COUNTERS(X)            \
  X(live_bytes)                \
  X(live_resources)            \
  X(violations)                \
  X(bytes_to_host)             \
  X(bytes_to_device)           \
  X(largest_copy_to_host)      \
  X(allocations)               \
  X(waits)                     \
  X(tf32_gemms)                \
  X(splits)                    \
  X(launches_held)             \
  X(blocking_ring_connections) \
  X(kernel_launches) X(gemms) X(collectives) X(unique_ids) X(inits_waiting)
#define COUNTER_FIELD(name) _Atomic int64_t name;
API extern struct counters { COUNTERS(COUNTER_FIELD) } sim_counters;

// Counts and prints a broken rule, and returns `status`.
API int sim_violation(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

enum fault {
  HANG_INIT,
  BLOCK_STREAMS,
  ASYNC_ERROR,
  FAIL_INIT,
  SYNC_PROCESS,
  FULL_QUEUE,
  HANG_SPLIT,
  FAIL_SPLIT,
  CHILD_ERROR,
  HOLD_LAUNCH,
  HANG_CONNECT,
  FAULTS
};
API bool sim_has_fault(int device, enum fault fault);
API int sim_times_cleared(void);

// The head of every handle. Handles are never freed, so that a stale one is recognised.
struct resource {
  _Atomic enum kind { DESTROYED, MEMORY, PINNED, STREAM, EVENT, MODULE, BLAS, COMMUNICATOR } kind;
  int device;
  int generation;  // of the device's context, whose last release invalidates its resources
};

// Devices are named by physical index throughout. Gives -1 for a thread with no context.
API int sim_current_device(void);
// The GPU of which a device is a MIG slice, or else the device itself.
API int sim_whole_gpu(int device);
API int sim_require_context(const char *caller);
API void *sim_create(enum kind kind, size_t bytes);
// Checks that a handle is live and belongs to the thread's current context.
API int sim_check(const char *caller, const void *handle, enum kind kind);
API int sim_destroy(const char *caller, void *handle);

// Finds the hidden backing of a range, which must lie in one allocation of the current device.
typedef uint64_t device_address;
API int sim_translate(const char *caller, device_address address, size_t bytes, char **backing);

// The head of an item on a stream. `step` does what it can without waiting, and returns whether
// the item is finished; the stream then frees it.
struct work {
  bool (*step)(struct work *);
  struct work *next;
};

// The moment at which a stream has finished its first `items`.
struct mark {
  struct stream *stream;
  uint64_t items;
};

// Checks a stream handle, and replaces null with the current device's default stream.
API int sim_resolve_stream(const char *caller, struct stream **stream);
API struct mark sim_enqueue(struct stream *stream, struct work *work);
API void sim_enqueue_wait(struct stream *stream, struct mark mark);
API void sim_wait(struct mark mark);
API void sim_wait_for_device(int device);
// Counts an allocation or a load, and waits for whatever kernels the driver might wait for.
API void sim_implicit_sync(void);
API void sim_pause(void);

// Zeroed memory. Aborts if there is none.
API void *sim_allocate(size_t bytes);
