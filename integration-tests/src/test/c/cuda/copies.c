// Copies and fills. Only pinned host memory is read or written after the call returns.
#include <stdatomic.h>
#include <string.h>

#include "driver.h"

struct copy {
  struct work work;
  char *to;
  const char *from;  // null for a fill
  size_t bytes;
  unsigned char fill;
  char staged[];
};

static bool run_copy(struct work *work) {
  struct copy *copy = (struct copy *)work;
  if (copy->from) {
    memmove(copy->to, copy->from, copy->bytes);
  } else {
    memset(copy->to, copy->fill, copy->bytes);
  }
  return true;
}

static struct copy *new_copy(void *to, const void *from, size_t bytes, bool stage) {
  struct copy *copy = sim_allocate(sizeof *copy + (stage ? bytes : 0));
  copy->work.step = run_copy;
  copy->to = to;
  copy->from = stage ? memcpy(copy->staged, from, bytes) : from;
  copy->bytes = bytes;
  return copy;
}

static int submit(struct stream *stream, struct copy *copy, bool wait) {
  struct mark done = sim_enqueue(stream, &copy->work);
  if (wait) sim_wait(done);
  return SUCCESS;
}

static int upload(const char *caller, device_address to, const void *from, size_t bytes,
                  struct stream *stream, bool wait) {
  char *backing;
  bool pinned;
  TRY(sim_resolve_stream(caller, &stream));
  if (!bytes) return SUCCESS;
  TRY(sim_translate(caller, to, bytes, &backing));
  TRY(check_host_range(caller, from, bytes, &pinned));
  sim_counters.bytes_to_device += bytes;
  return submit(stream, new_copy(backing, from, bytes, !wait && !pinned), wait);
}

static int download(const char *caller, void *to, device_address from, size_t bytes,
                    struct stream *stream, bool wait) {
  char *backing;
  bool pinned;
  TRY(sim_resolve_stream(caller, &stream));
  if (!bytes) return SUCCESS;
  TRY(sim_translate(caller, from, bytes, &backing));
  TRY(check_host_range(caller, to, bytes, &pinned));
  sim_counters.bytes_to_host += bytes;
  int64_t largest = 0;
  while (largest < (int64_t)bytes) {
    if (atomic_compare_exchange_weak(&sim_counters.largest_copy_to_host, &largest, bytes)) break;
  }
  return submit(stream, new_copy(to, backing, bytes, false), wait || !pinned);
}

static int duplicate(const char *caller, device_address to, device_address from, size_t bytes,
                     struct stream *stream, bool wait) {
  char *target, *source;
  TRY(sim_resolve_stream(caller, &stream));
  if (!bytes) return SUCCESS;
  TRY(sim_translate(caller, to, bytes, &target));
  TRY(sim_translate(caller, from, bytes, &source));
  if (to != from && to < from + bytes && from < to + bytes) {
    return sim_violation(INVALID_VALUE, "%s: the ranges overlap", caller);
  }
  return submit(stream, new_copy(target, source, bytes, false), wait);
}

API int cuMemcpyHtoD_v2(device_address to, const void *from, size_t bytes) {
  return upload(__func__, to, from, bytes, NULL, true);
}

API int cuMemcpyHtoDAsync_v2(device_address to, const void *from, size_t bytes, struct stream *on) {
  return upload(__func__, to, from, bytes, on, false);
}

API int cuMemcpyDtoH_v2(void *to, device_address from, size_t bytes) {
  return download(__func__, to, from, bytes, NULL, true);
}

API int cuMemcpyDtoHAsync_v2(void *to, device_address from, size_t bytes, struct stream *on) {
  return download(__func__, to, from, bytes, on, false);
}

API int cuMemcpyDtoD_v2(device_address to, device_address from, size_t bytes) {
  return duplicate(__func__, to, from, bytes, NULL, true);
}

API int cuMemcpyDtoDAsync_v2(device_address to, device_address from, size_t bytes,
                             struct stream *on) {
  return duplicate(__func__, to, from, bytes, on, false);
}

API int cuMemsetD8Async(device_address to, unsigned char value, size_t bytes, struct stream *on) {
  char *backing;
  TRY(sim_resolve_stream(__func__, &on));
  if (!bytes) return SUCCESS;
  TRY(sim_translate(__func__, to, bytes, &backing));
  struct copy *fill = new_copy(backing, NULL, bytes, false);
  fill->fill = value;
  return submit(on, fill, false);
}
