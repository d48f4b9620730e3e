// What the loops, compiled once for each instruction set, share with their caller.
#pragma once

#include "../../kernels/dialect.h"

// Reduces `sources` operands element by element, in order, and stores the result to each of the
// `targets` operands that follow them. A target may be one of the sources.
struct fold {
  char **operands;
  int sources;
  int targets;
  i64 count;
  int divisor;  // of an average
};

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define LEAST(a, b) ((a) < (b) ? (a) : (b))
