// AMD's HIP runtime, on the simulated CUDA driver's code. Their statuses have the same numbers.
// With REAL_HEADERS it compiles against AMD's own declarations, which checks every signature.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../cuda/driver.h"
#include "types.h"

// The driver's functions, with its handles left untyped.
int cuInit(unsigned), cuDeviceGetCount(int *), cuDeviceGetUuid(char *, int),
    cuDeviceGetPCIBusId(char *, int, int), cuDevicePrimaryCtxRetain(void *, int),
    cuCtxSetCurrent(void *), cuCtxSynchronize(void);
int cuMemAlloc_v2(void *, size_t), cuMemFree_v2(void *), cuMemAllocHost_v2(void *, size_t),
    cuMemFreeHost(void *), cuMemGetInfo_v2(size_t *, size_t *),
    cuMemGetAddressRange_v2(void *, size_t *, void *);
int cuMemsetD8Async(void *, unsigned char, size_t, void *),
    cuMemcpyDtoDAsync_v2(void *, void *, size_t, void *),
    cuMemcpyHtoDAsync_v2(void *, void *, size_t, void *),
    cuMemcpyDtoHAsync_v2(void *, void *, size_t, void *);
int cuStreamCreate(void *, unsigned), cuStreamQuery(void *), cuStreamDestroy_v2(void *),
    cuStreamWaitEvent(void *, void *, unsigned), cuEventCreate(void *, unsigned),
    cuEventRecord(void *, void *), cuEventQuery(void *), cuEventDestroy_v2(void *);
int cuModuleLoadData(void *, const void *), cuModuleUnload(void *),
    cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *, void **, void **);

// As from ROCm 7, an error stays until it is read.
static _Thread_local hipError_t last_error;

static hipError_t remember(int status) {
  if (status && status != NOT_READY) last_error = status;
  return status;
}

// HIP starts at its first call.
#define FORWARD(name, parameters, call) \
  API hipError_t name parameters { return remember(cuInit(0) ? NO_DEVICE : call); }

API hipError_t hipGetLastError(void) {
  hipError_t error = last_error;
  last_error = 0;
  return error;
}

API const char *hipGetErrorName(hipError_t error) {
  return (int)error == NO_DEVICE       ? "hipErrorNoDevice"
         : (int)error == OUT_OF_MEMORY ? "hipErrorOutOfMemory"
                                       : "hipErrorUnknown";
}

API hipError_t hipRuntimeGetVersion(int *version) {
  *version = 60342134;
  return 0;
}

// A device's context lasts as long as the process, so it is no resource of the caller's.
static int set_device(int ordinal) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *contexts[MAX_DEVICES];
  if (ordinal < 0 || ordinal >= MAX_DEVICES) return INVALID_DEVICE;
  pthread_mutex_lock(&lock);
  bool is_first = !contexts[ordinal];
  int status = is_first ? cuDevicePrimaryCtxRetain(&contexts[ordinal], ordinal) : SUCCESS;
  if (is_first && !status) sim_counters.live_resources--;
  pthread_mutex_unlock(&lock);
  return status ? status : cuCtxSetCurrent(contexts[ordinal]);
}

// Sixteen characters with no terminator, or XX from a GPU that has no UUID.
static int get_uuid(hipUUID *uuid, int ordinal) {
  char text[17] = "XX", of_cuda[16];
  TRY(cuDeviceGetUuid(of_cuda, ordinal));
  if (!getenv("SIMULATED_NO_UUIDS"))
    snprintf(text, sizeof text, "51a7ed00000000%02hhx", of_cuda[15]);
  memcpy(uuid->bytes, text, sizeof uuid->bytes);
  return SUCCESS;
}

static int get_address(char *address, int length, int ordinal) {
  TRY(cuDeviceGetPCIBusId(address, length, ordinal));
  for (; *address; address++) *address |= *address >= 'A' ? 0x20 : 0;
  return SUCCESS;
}

static int get_text(char *text, int length, const char *value, int ordinal) {
  char unused[16];
  TRY(cuDeviceGetUuid(unused, ordinal));
  snprintf(text, length, "%s", value);
  return SUCCESS;
}

static int get_properties(hipDeviceProp_t *properties, int ordinal) {
  memset(properties, '?', sizeof *properties);
  return get_text(properties->gcnArchName, sizeof properties->gcnArchName, ARCHITECTURE, ordinal);
}

// The real one writes both results, with no test for null.
static int get_range(hipDeviceptr_t *base, size_t *bytes, hipDeviceptr_t address) {
  if (!base || !bytes) return sim_violation(INVALID_VALUE, "hipMemGetAddressRange: a null result");
  return cuMemGetAddressRange_v2(base, bytes, address);
}

static int load(hipModule_t *module, const char *code) {
  if (strncmp(code, CODE_HEADER, strlen(CODE_HEADER))) {
    return sim_violation(INVALID_IMAGE, "hipModuleLoadData: not compiled for this GPU");
  }
  return cuModuleLoadData(module, code + strlen(CODE_HEADER));
}

// rocBLAS and RCCL read the thread's error after their own launches, which follow ours.
static int require_no_error(void) {
  return last_error ? sim_violation(last_error, "error %d was never read", last_error) : SUCCESS;
}

FORWARD(hipGetDeviceCount, (int *count), cuDeviceGetCount(count))
FORWARD(hipSetDevice, (int ordinal), set_device(ordinal))
FORWARD(hipDeviceSynchronize, (void), cuCtxSynchronize())
FORWARD(hipDeviceGetUuid, (hipUUID * uuid, hipDevice_t device), get_uuid(uuid, device))
FORWARD(hipDeviceGetPCIBusId, (char *text, int length, int device),
        get_address(text, length, device))
FORWARD(hipDeviceGetName, (char *text, int length, hipDevice_t device),
        get_text(text, length, "Simulated AMD GPU", device))
FORWARD(hipGetDevicePropertiesR0000, (hipDeviceProp_t * all, int device),
        get_properties(all, device))

FORWARD(hipMalloc, (void **memory, size_t bytes), cuMemAlloc_v2(memory, bytes))
FORWARD(hipFree, (void *memory), cuMemFree_v2(memory))
FORWARD(hipHostMalloc, (void **memory, size_t bytes, unsigned flags),
        flags ? INVALID_VALUE : cuMemAllocHost_v2(memory, bytes))
FORWARD(hipHostFree, (void *memory), cuMemFreeHost(memory))
FORWARD(hipMemGetInfo, (size_t * available, size_t *total), cuMemGetInfo_v2(available, total))
FORWARD(hipMemGetAddressRange, (hipDeviceptr_t * base, size_t *bytes, hipDeviceptr_t address),
        get_range(base, bytes, address))

FORWARD(hipMemsetD8Async, (hipDeviceptr_t to, unsigned char value, size_t bytes, hipStream_t on),
        cuMemsetD8Async(to, value, bytes, on))
FORWARD(hipMemcpyDtoDAsync, (hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t on),
        cuMemcpyDtoDAsync_v2(to, from, bytes, on))
FORWARD(hipMemcpyHtoDAsync, (hipDeviceptr_t to, void *from, size_t bytes, hipStream_t on),
        cuMemcpyHtoDAsync_v2(to, from, bytes, on))
FORWARD(hipMemcpyDtoHAsync, (void *to, hipDeviceptr_t from, size_t bytes, hipStream_t on),
        cuMemcpyDtoHAsync_v2(to, from, bytes, on))

FORWARD(hipStreamCreateWithFlags, (hipStream_t * stream, unsigned flags),
        cuStreamCreate(stream, flags))
FORWARD(hipStreamQuery, (hipStream_t stream),
        require_no_error() ? INVALID_VALUE : cuStreamQuery(stream))
FORWARD(hipStreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(hipStreamDestroy, (hipStream_t stream), cuStreamDestroy_v2(stream))
FORWARD(hipEventCreateWithFlags, (hipEvent_t * event, unsigned flags), cuEventCreate(event, flags))
FORWARD(hipEventRecord, (hipEvent_t event, hipStream_t stream), cuEventRecord(event, stream))
FORWARD(hipEventQuery, (hipEvent_t event), cuEventQuery(event))
FORWARD(hipEventDestroy, (hipEvent_t event), cuEventDestroy_v2(event))

FORWARD(hipModuleLoadData, (hipModule_t * module, const void *code), load(module, code))
FORWARD(hipModuleUnload, (hipModule_t module), cuModuleUnload(module))
FORWARD(hipModuleGetFunction, (hipFunction_t * function, hipModule_t module, const char *name),
        find_function(__func__, (struct function **)function, (struct module *)module, name))
FORWARD(hipModuleLaunchKernel,
        (hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
         hipStream_t on, void **parameters, void **extra),
        cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                       on, parameters, extra))
