// What only the simulated driver's own files need.
#pragma once

#include "../simulator.h"

#define STATUSES(X)                                       \
  X(INVALID_VALUE, 1, "invalid argument")                 \
  X(OUT_OF_MEMORY, 2, "out of memory")                    \
  X(NOT_INITIALIZED, 3, "initialization error")           \
  X(NO_DEVICE, 100, "no CUDA-capable device is detected") \
  X(INVALID_DEVICE, 101, "invalid device ordinal")        \
  X(INVALID_IMAGE, 200, "device kernel image is invalid") \
  X(INVALID_CONTEXT, 201, "invalid device context")       \
  X(INVALID_HANDLE, 400, "invalid resource handle")       \
  X(NOT_FOUND, 500, "named symbol not found")             \
  X(NOT_READY, 600, "device not ready")                   \
  X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")
#define STATUS_CONSTANT(name, code, text) name = code,
enum { SUCCESS, STATUSES(STATUS_CONSTANT) };

API int cuDriverGetVersion(int *version);
struct function;
struct module;
int find_function(const char *caller, struct function **function, struct module *module,
                  const char *name);
void write_report(void);
void log_launch(const char *kernel, int blocks);
bool is_device_address(uint64_t word);
// Tells whether a host range is pinned, and checks its bounds if it is.
int check_host_range(const char *caller, const void *host, size_t bytes, bool *pinned);
