// Device and pinned allocations. A device address lies in a range that faults when the host
// touches it; the data is in a hidden backing that ends at a guard page.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

#define DEVICE_BYTES (8ull << 30)
#define ADDRESS_SPACE (1ull << 40)
#define ALIGNMENT 256
#define POISONED_BYTES (64u << 20)
#define POISON 0xff  // NaN in every floating-point type

struct allocation {
  struct resource resource;
  uint64_t address;  // for pinned memory, that of the backing
  size_t bytes, mapped_bytes;
  char *backing, *mapping;
  struct allocation *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static _Atomic size_t used[MAX_DEVICES];
static uint64_t first_address, next_address;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static char *reserve(size_t bytes) {
  char *range = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return range == MAP_FAILED ? NULL : range;
}

__attribute__((constructor)) static void reserve_addresses(void) {
  first_address = next_address = (uintptr_t)reserve(ADDRESS_SPACE);
  if (!first_address) abort();
}

bool is_device_address(uint64_t word) { return word - first_address < ADDRESS_SPACE; }

// The allocation that the range touches, counting the address just past its end. Needs the lock.
static struct allocation *touching(uint64_t address, size_t bytes) {
  struct allocation *a = allocations;
  while (a && (address > a->address + a->bytes || address + bytes < a->address)) a = a->next;
  return a;
}

static struct allocation *find(uint64_t address, enum kind kind) {
  pthread_mutex_lock(&lock);
  struct allocation *a = touching(address, 0);
  pthread_mutex_unlock(&lock);
  return a && a->resource.kind == kind ? a : NULL;
}

// Addresses come round again only when the space is spent, so a stale one is recognised.
static uint64_t take_addresses(size_t bytes) {
  for (;;) {
    if (!is_device_address(next_address + bytes)) next_address = first_address;
    uint64_t address = next_address;
    struct allocation *taken = touching(address, bytes);
    next_address =
        round_up((taken ? taken->address + taken->bytes : address + bytes) + 1, ALIGNMENT);
    if (!taken) return address;
  }
}

static struct allocation *create(enum kind kind, size_t bytes) {
  sim_implicit_sync();
  size_t page = getpagesize(), span = round_up(bytes, page);
  char *mapping = bytes <= ADDRESS_SPACE ? reserve(span + 2 * page) : NULL;
  if (!mapping) return NULL;
  if (mprotect(mapping + page, span, PROT_READ | PROT_WRITE)) {
    munmap(mapping, span + 2 * page);
    return NULL;
  }
  struct allocation *a = sim_create(kind, sizeof *a);
  a->bytes = bytes;
  a->mapping = mapping;
  a->mapped_bytes = span + 2 * page;
  a->backing = mapping + page + span - round_up(bytes, kind == MEMORY ? 8 : ALIGNMENT);
  // A large allocation stays untouched but for its start, so that it costs no memory.
  memset(a->backing, POISON, bytes < POISONED_BYTES ? bytes : page);
  pthread_mutex_lock(&lock);
  a->address = kind == MEMORY ? take_addresses(bytes) : (uintptr_t)a->backing;
  a->next = allocations;
  allocations = a;
  pthread_mutex_unlock(&lock);
  return a;
}

static int release(const char *caller, uint64_t address, enum kind kind) {
  if (!address) return sim_require_context(caller);
  struct allocation *a = find(address, kind), **link = &allocations;
  if (!a || a->address != address) {
    return sim_violation(INVALID_VALUE, "%s: %#lx is freed or was never allocated", caller,
                         address);
  }
  TRY(sim_check(caller, a, kind));
  sim_implicit_sync();
  sim_wait_for_device(a->resource.device);
  TRY(sim_destroy(caller, a));
  pthread_mutex_lock(&lock);
  while (*link != a) link = &(*link)->next;
  *link = a->next;
  pthread_mutex_unlock(&lock);
  munmap(a->mapping, a->mapped_bytes);
  if (kind == MEMORY) {
    used[a->resource.device] -= a->bytes;
    sim_counters.live_bytes -= a->bytes;
  }
  return SUCCESS;
}

static int check_bounds(const char *caller, struct allocation *a, uint64_t address, size_t bytes) {
  size_t offset = address - a->address;
  if (bytes <= a->bytes - offset) return SUCCESS;
  return sim_violation(INVALID_VALUE, "%s: %zu bytes at offset %zu overrun an allocation of %zu",
                       caller, bytes, offset, a->bytes);
}

int sim_translate(const char *caller, device_address address, size_t bytes, char **backing) {
  struct allocation *a = find(address, MEMORY);
  if (!a)
    return sim_violation(INVALID_VALUE, "%s: %#lx is not live device memory", caller, address);
  TRY(sim_check(caller, a, MEMORY));
  *backing = a->backing + (address - a->address);
  return check_bounds(caller, a, address, bytes);
}

int check_host_range(const char *caller, const void *host, size_t bytes, bool *pinned) {
  if (!host || is_device_address((uintptr_t)host)) {
    return sim_violation(INVALID_VALUE, "%s: %p is not host memory", caller, host);
  }
  struct allocation *a = find((uintptr_t)host, PINNED);
  *pinned = a != NULL;
  return a ? check_bounds(caller, a, (uintptr_t)host, bytes) : SUCCESS;
}

API int cuMemAlloc_v2(device_address *address, size_t bytes) {
  TRY(sim_require_context(__func__));
  if (!bytes) return sim_violation(INVALID_VALUE, "%s: no bytes", __func__);
  if (bytes > DEVICE_BYTES) return OUT_OF_MEMORY;
  _Atomic size_t *in_use = &used[sim_current_device()];
  struct allocation *a = (*in_use += bytes) <= DEVICE_BYTES ? create(MEMORY, bytes) : NULL;
  if (!a) {
    *in_use -= bytes;
    return OUT_OF_MEMORY;
  }
  sim_counters.live_bytes += bytes;
  *address = a->address;
  return SUCCESS;
}

API int cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
  (void)flags;
  TRY(sim_require_context(__func__));
  if (!bytes) return sim_violation(INVALID_VALUE, "%s: no bytes", __func__);
  struct allocation *a = create(PINNED, bytes);
  if (!a) return OUT_OF_MEMORY;
  *host = a->backing;
  return SUCCESS;
}

API int cuMemAllocHost_v2(void **host, size_t bytes) { return cuMemHostAlloc(host, bytes, 0); }

API int cuMemFree_v2(device_address address) { return release(__func__, address, MEMORY); }

API int cuMemFreeHost(void *host) { return release(__func__, (uintptr_t)host, PINNED); }

API int cuMemGetInfo_v2(size_t *available, size_t *total) {
  TRY(sim_require_context(__func__));
  size_t in_use = used[sim_current_device()];
  *available = in_use < DEVICE_BYTES ? DEVICE_BYTES - in_use : 0;
  *total = DEVICE_BYTES;
  return SUCCESS;
}

// Asking about an address is how a caller checks it, so an unknown one is no violation.
API int cuMemGetAddressRange_v2(device_address *base, size_t *bytes, device_address address) {
  TRY(sim_require_context(__func__));
  struct allocation *a = find(address, MEMORY);
  if (!a || address == a->address + a->bytes) return NOT_FOUND;
  if (base) *base = a->address;
  if (bytes) *bytes = a->bytes;
  return SUCCESS;
}
