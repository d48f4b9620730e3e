// Devices, their primary contexts, and the handles that belong to a context.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

#ifndef DRIVER_VERSION
#define DRIVER_VERSION 12060
#endif

static struct context { _Atomic int retained, generation; } contexts[MAX_DEVICES];
static _Thread_local struct context *current;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int retained_in_process;

static int physical[MAX_DEVICES];  // by ordinal
static _Atomic int visible;

static void find_devices(void) {
  const char *count = getenv("SIMULATED_GPUS"), *list = getenv("CUDA_VISIBLE_DEVICES");
#ifdef AMD
  if (getenv("HIP_VISIBLE_DEVICES")) list = getenv("HIP_VISIBLE_DEVICES");
#endif
  int installed = count ? atoi(count) : 4, found = 0;
  if (installed > MAX_DEVICES) installed = MAX_DEVICES;
  while (found < installed) {
    long index = found;
    if (list) {
      char *end;
      index = strtol(list, &end, 10);
      // As in CUDA, the list ends at its first invalid entry.
      if (end == list || index < 0 || index >= installed) break;
      list = end + (*end == ',');
    }
    physical[found++] = (int)index;
  }
  visible = found;
}

static int require_driver(const char *caller) {
  return visible ? SUCCESS : sim_violation(NOT_INITIALIZED, "%s: cuInit has not succeeded", caller);
}

static int require_ordinal(const char *caller, int ordinal) {
  TRY(require_driver(caller));
  return ordinal >= 0 && ordinal < visible ? SUCCESS : INVALID_DEVICE;
}

API int cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (flags) return sim_violation(INVALID_VALUE, "cuInit: flags must be 0");
  pthread_once(&once, find_devices);
  return visible ? SUCCESS : NO_DEVICE;
}

API int cuDriverGetVersion(int *version) {
  *version = DRIVER_VERSION;
  return SUCCESS;
}

API int cuDeviceGetCount(int *count) {
  *count = visible;
  return require_driver(__func__);
}

API int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return require_ordinal(__func__, ordinal);
}

API int cuDeviceGetName(char *name, int length, int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  snprintf(name, length, "Simulated GPU");
  return SUCCESS;
}

static int slices_per_gpu(void) {
  const char *slices = getenv("SIMULATED_MIG_SLICES");
  return slices ? atoi(slices) : 0;
}

int sim_whole_gpu(int device) { return slices_per_gpu() ? device / slices_per_gpu() : device; }

// In capitals, as the driver writes it.
API int cuDeviceGetPCIBusId(char *address, int length, int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  snprintf(address, length, "0000:%02X:00.0", 0xA0 + sim_whole_gpu(physical[ordinal]));
  return SUCCESS;
}

API int cuDeviceGetUuid(char uuid[16], int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  memcpy(uuid, "Simulated GPU #", 15);
  uuid[15] = (char)sim_whole_gpu(physical[ordinal]);
  return SUCCESS;
}

// Only this version tells the slices of one GPU apart.
API int cuDeviceGetUuid_v2(char uuid[16], int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  memcpy(uuid, slices_per_gpu() ? "Simulated MIG #" : "Simulated GPU #", 15);
  uuid[15] = (char)physical[ordinal];
  return SUCCESS;
}

API int cuDevicePrimaryCtxRetain(struct context **context, int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  *context = &contexts[physical[ordinal]];
  pthread_mutex_lock(&lock);
  (*context)->retained++;
  retained_in_process++;
  sim_counters.live_resources++;
  pthread_mutex_unlock(&lock);
  return SUCCESS;
}

API int cuDevicePrimaryCtxRelease_v2(int ordinal) {
  TRY(require_ordinal(__func__, ordinal));
  struct context *context = &contexts[physical[ordinal]];
  pthread_mutex_lock(&lock);
  bool held = context->retained > 0;
  if (held) {
    sim_counters.live_resources--;
    if (--context->retained == 0) context->generation++;
    if (--retained_in_process == 0) write_report();
  }
  pthread_mutex_unlock(&lock);
  return held ? SUCCESS : sim_violation(INVALID_CONTEXT, "%s: not retained", __func__);
}

API int cuDevicePrimaryCtxRelease(int ordinal) { return cuDevicePrimaryCtxRelease_v2(ordinal); }

API int cuCtxSetCurrent(struct context *context) {
  TRY(require_driver(__func__));
  if (context && (uintptr_t)context - (uintptr_t)contexts >= sizeof contexts) {
    return sim_violation(INVALID_CONTEXT, "%s: not a context", __func__);
  }
  current = context;
  return SUCCESS;
}

API int cuCtxGetCurrent(struct context **context) {
  *context = current;
  return require_driver(__func__);
}

API int cuCtxGetDevice(int *ordinal) {
  TRY(sim_require_context(__func__));
  *ordinal = 0;
  while (physical[*ordinal] != sim_current_device()) ++*ordinal;
  return SUCCESS;
}

int sim_current_device(void) { return current ? (int)(current - contexts) : -1; }

int sim_require_context(const char *caller) {
  if (!current) return sim_violation(INVALID_CONTEXT, "%s: the thread has no context", caller);
  if (current->retained) return SUCCESS;
  return sim_violation(CONTEXT_IS_DESTROYED, "%s: the thread's context was released", caller);
}

void *sim_allocate(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) abort();
  return memory;
}

void *sim_create(enum kind kind, size_t bytes) {
  struct resource *resource = sim_allocate(bytes);
  resource->kind = kind;
  resource->device = sim_current_device();
  resource->generation = current->generation;
  sim_counters.live_resources++;
  return resource;
}

int sim_check(const char *caller, const void *handle, enum kind kind) {
  const struct resource *resource = handle;
  TRY(sim_require_context(caller));
  if (!resource || resource->kind != kind) {
    return sim_violation(INVALID_HANDLE, "%s: a null, destroyed or mistyped handle", caller);
  }
  if (resource->device != sim_current_device()) {
    return sim_violation(INVALID_CONTEXT, "%s: a resource of device %d, but device %d is current",
                         caller, resource->device, sim_current_device());
  }
  if (resource->generation == current->generation) return SUCCESS;
  return sim_violation(CONTEXT_IS_DESTROYED, "%s: a resource outlived its context", caller);
}

int sim_destroy(const char *caller, void *handle) {
  struct resource *resource = handle;
  if (atomic_exchange(&resource->kind, DESTROYED) == DESTROYED) {
    return sim_violation(INVALID_HANDLE, "%s: destroyed twice", caller);
  }
  sim_counters.live_resources--;
  return SUCCESS;
}
