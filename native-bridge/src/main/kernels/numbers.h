// Conversions and elementary functions, free of branches and of any maths library, so that they
// vectorise on the host and need no CUDA toolkit for the device.
#pragma once

#include "dialect.h"

#define REINTERPRET(name, from, to)                   \
  INLINE to name(from value) {                        \
    to result;                                        \
    __builtin_memcpy(&result, &value, sizeof result); \
    return result;                                    \
  }
REINTERPRET(bits_of_f32, float, u32)
REINTERPRET(f32_of_bits, u32, float)
REINTERPRET(bits_of_f64, double, u64)
REINTERPRET(f64_of_bits, u64, double)

INLINE float widen_bf16(u16 half) { return f32_of_bits((u32)half << 16); }

INLINE u16 narrow_bf16(float value) {
  u32 bits = bits_of_f32(value);
  u32 nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
  return (u16)((value != value ? bits | 0x400000 : nearest_even) >> 16);
}

INLINE float widen_f16(u16 half) {
  u32 magnitude = half & 0x7fff;
  u32 subnormal = bits_of_f32((float)(int)magnitude * 0x1p-24f);
  u32 normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  return f32_of_bits((magnitude < 0x400 ? subnormal : normal) | (u32)(half & 0x8000) << 16);
}

INLINE u16 narrow_f16(float value) {
  u32 bits = bits_of_f32(value);
  u32 magnitude = bits & 0x7fffffff;
  // Adding a half makes the adder round at float16's smallest step.
  u32 subnormal = bits_of_f32(f32_of_bits(magnitude) + 0.5f) - 0x3f000000;
  u32 normal = (magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  u32 finite = magnitude < 0x38800000 ? subnormal : normal;
  u32 special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return (u16)((magnitude >= 0x47800000 ? special : finite) | ((bits >> 16) & 0x8000));
}

INLINE float sqrt_f32(float x) { return __builtin_sqrtf(x); }
INLINE double sqrt_f64(double x) { return __builtin_sqrt(x); }

// e^x as 2^k e^r with |r| <= ln(2)/2. The clamp keeps results normal; NaN passes through it.
INLINE float exp_f32(float x) {
  x = x < -80 ? -80 : x;
  x = x > 80 ? 80 : x;
  float shifted = x * 1.44269504f + 0x1.8p23f;
  float k = shifted - 0x1.8p23f;
  float r = x - k * 0.693359375f + k * 2.12194440e-4f;
  float tail = 1 / 24.f + r * (1 / 120.f + r * (1 / 720.f + r * (1 / 5040.f)));
  float series = 1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * tail)));
  return series * f32_of_bits((bits_of_f32(shifted) + 127) << 23);
}

INLINE double exp_f64(double x) {
  x = x < -700 ? -700 : x;
  x = x > 700 ? 700 : x;
  double shifted = x * 1.4426950408889634 + 0x1.8p52;
  double k = shifted - 0x1.8p52;
  double r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10;
  double series = 1;
  _Pragma("GCC unroll 13") for (int term = 13; term > 0; term--) {
    series = 1 + r * (1.0 / term) * series;
  }
  return series * f64_of_bits((bits_of_f64(shifted) + 1023) << 52);
}

// ln x for a positive normal x, as k ln 2 + 2 atanh((m - 1) / (m + 1)) with m near 1.
INLINE double log_f64(double x) {
  u64 exponent = (bits_of_f64(x) - 0x3fe6a09e667f3bcdULL) & 0xfff0000000000000ULL;
  double m = f64_of_bits(bits_of_f64(x) - exponent);
  double z = (m - 1) / (m + 1);
  double series = 0;
  _Pragma("GCC unroll 11") for (int term = 21; term > 0; term -= 2) {
    series = 1.0 / term + z * z * series;
  }
  double k = (double)((int)(exponent >> 32) >> 20);
  return k * 0.6931471805599453 + 2 * z * series + (x - x);  // x - x carries a NaN
}

// ln(1 - x), which keeps its digits for a small x.
INLINE double log_of_complement(double x) {
  double rest = 1 - x;
  return rest == 1 ? -x : log_f64(rest) * x / (1 - rest);
}
