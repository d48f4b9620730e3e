// The host's matrix product, in each precision.
#include <string.h>

#include "loops.h"

// A tile of C stays in registers: ROWS rows of up to VECTORS vectors.
#define ROWS 6
#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTORS 4
#else
#define VECTORS 2
#endif

// A block of B, DEPTH rows of BLOCK_ROW_BYTES, is packed to stay in the L2 cache. Together they
// make NativeLoops.GEMM_WORKSPACE_BYTES.
#define DEPTH 256
#define BLOCK_ROW_BYTES 1024

// The most columns of a matrix whose product with itself takes half the work, and its rows at a
// time.
#define SQUARE_COLUMNS 126
#define SQUARE_DEPTH 128

// A narrow product has at most so many columns. Its A needs so many rows in memory, of so many
// vectors each, to pay for the setting up. Dot products need twice the vectors.
#define NARROW_COLUMNS 15
#define NARROW_ROWS 32
#define NARROW_VECTORS 12
#define NARROW_DEPTH 16

// How much of a long vector is worked on while it is in the cache.
#define RUN 4096

#define real float
#define PRECISION f32
#include "real_gemm.h"
#undef real
#undef PRECISION

#define real double
#define PRECISION f64
#include "real_gemm.h"
