// Every kernel, in each precision. This file compiles to the PTX, to the host backend's loops and
// into the simulated CUDA driver. After a change, run compile-ptx.sh.
#pragma once

#include "numbers.h"

#define real float
#define PRECISION f32
#include "real_kernels.h"
#undef real
#undef PRECISION

#define real double
#define PRECISION f64
#include "real_kernels.h"
#undef real
#undef PRECISION
