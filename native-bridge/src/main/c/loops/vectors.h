// One vector of each data type: NAME_vector, of NAME_lane, with load_NAME and store_NAME.
// The half types are float32 while in a vector.
#pragma once

#include <stdint.h>
#include <string.h>

#include "../../kernels/numbers.h"
#include "loops.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#define SELECT(mask, yes, no) \
  ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

#define FLOAT_LANES (VECTOR_BYTES / 4)
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef u32 words __attribute__((vector_size(VECTOR_BYTES)));
typedef u16 halves __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE floats widen_bf16s(halves h) { return (floats)(__builtin_convertvector(h, words) << 16); }

INLINE halves narrow_bf16s(floats values) {
  words bits = (words)values;
  words nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
  return __builtin_convertvector(SELECT(values != values, bits | 0x400000, nearest_even) >> 16,
                                 halves);
}

#if defined(__AVX512F__)
INLINE floats widen_f16s(halves h) { return (floats)_mm512_cvtph_ps((__m256i)h); }
INLINE halves narrow_f16s(floats values) { return (halves)_mm512_cvtps_ph((__m512)values, 0); }
#elif defined(__F16C__)
INLINE floats widen_f16s(halves h) { return (floats)_mm256_cvtph_ps((__m128i)h); }
INLINE halves narrow_f16s(floats values) { return (halves)_mm256_cvtps_ph((__m256)values, 0); }
#else
INLINE floats widen_f16s(halves h) {
  floats values = {0};
  for (int i = 0; i < FLOAT_LANES; i++) values[i] = widen_f16(h[i]);
  return values;
}
INLINE halves narrow_f16s(floats values) {
  halves h = {0};
  for (int i = 0; i < FLOAT_LANES; i++) h[i] = narrow_f16(values[i]);
  return h;
}
#endif

// `lanes` is short of a whole vector only at the end of the data.
#define VECTOR(name, stored, lane, widen, narrow)                                         \
  typedef lane name##_lane;                                                               \
  typedef lane name##_vector __attribute__((vector_size(VECTOR_BYTES)));                  \
  typedef stored name##_stored __attribute__((                                            \
      vector_size(VECTOR_BYTES / sizeof(lane) * sizeof(stored)), aligned(1), may_alias)); \
  INLINE name##_vector load_##name(const char *from, i64 at, int lanes) {                 \
    from += at * sizeof(stored);                                                          \
    if (lanes * sizeof(lane) == VECTOR_BYTES) return widen(*(const name##_stored *)from); \
    name##_stored padded = {0};                                                           \
    memcpy(&padded, from, lanes * sizeof(stored));                                        \
    return widen(padded);                                                                 \
  }                                                                                       \
  INLINE void store_##name(char *to, i64 at, int lanes, name##_vector values) {           \
    to += at * sizeof(stored);                                                            \
    if (lanes * sizeof(lane) == VECTOR_BYTES) {                                           \
      *(name##_stored *)to = narrow(values);                                              \
    } else {                                                                              \
      name##_stored padded = narrow(values);                                              \
      memcpy(to, &padded, lanes * sizeof(stored));                                        \
    }                                                                                     \
  }

VECTOR(i8, int8_t, int8_t, , )
VECTOR(u8, uint8_t, uint8_t, , )
VECTOR(i32, int32_t, int32_t, , )
VECTOR(i64, int64_t, int64_t, , )
VECTOR(f16, u16, float, widen_f16s, narrow_f16s)
VECTOR(bf16, u16, float, widen_bf16s, narrow_bf16s)
VECTOR(f32, float, float, , )
VECTOR(f64, double, double, , )

// Loads one type and stores another, for a reduction of a half type in several steps.
#define CONVERTING(from, to)                                                        \
  typedef float from##_##to##_lane;                                                 \
  typedef floats from##_##to##_vector;                                              \
  INLINE floats load_##from##_##to(const char *source, i64 at, int lanes) {         \
    return load_##from(source, at, lanes);                                          \
  }                                                                                 \
  INLINE void store_##from##_##to(char *target, i64 at, int lanes, floats values) { \
    store_##to(target, at, lanes, values);                                          \
  }

CONVERTING(f16, f32)
CONVERTING(f32, f16)
CONVERTING(bf16, f32)
CONVERTING(f32, bf16)
