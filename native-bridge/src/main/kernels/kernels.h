// Every kernel, in each precision. This file compiles to the PTX, to the host backend's loops, into
// the simulated drivers, and on an executor for its AMD GPU. After a change, run compile-ptx.sh.
// Matrices are row-major.
//
// Adasum also takes the 16-bit floats: it keeps elements as `stored`, and adds them as `wide`.
#pragma once

#include "numbers.h"

// These have one precision.
#include "center_kernels.h"
#include "cholesky_kernels.h"
#include "group_kernels.h"
#include "kmeans_kernels.h"
#include "kmeans_start_kernels.h"
#include "pca_kernels.h"
#include "tree_kernels.h"

#define WIDEN(x) (x)
#define NARROW(x) ((real)(x))
#define stored real
#define wide double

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

#undef WIDEN
#undef NARROW
#undef stored
#undef wide
#define WIDEN(x) TYPED(widen)(x)
#define NARROW(x) TYPED(narrow)(x)
#define stored u16
#define wide float

#define PRECISION f16
#include "adasum_kernels.h"
#undef PRECISION

#define PRECISION bf16
#include "adasum_kernels.h"
#undef PRECISION

#undef WIDEN
#undef NARROW
#undef stored
#undef wide

#include "glm_kernels.h"
