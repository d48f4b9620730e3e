// The types of HIP and hipRTC that the simulated libraries use.
#pragma once

#define ARCHITECTURE "gfx90a:sramecc+:xnack-"

// A simulated code object is this line, and then PTX.
#define CODE_HEADER ARCHITECTURE "\n"

#ifdef REAL_HEADERS

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#else

typedef int hipError_t, hipDevice_t, hiprtcResult;
typedef void *hipDeviceptr_t, *hipStream_t, *hipEvent_t, *hipModule_t, *hipFunction_t;
typedef struct _hiprtcProgram *hiprtcProgram;
typedef struct {
  char bytes[16];
} hipUUID;
typedef struct {
  char earlier[396], gcnArchName[256], later[140];
} hipDeviceProp_t;

#endif
