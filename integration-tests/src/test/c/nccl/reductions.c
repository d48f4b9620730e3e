// NCCL's arithmetic. Ranks are folded in order, so every rank gets the same bits, and each step
// rounds to the element type.
#include <math.h>
#include <string.h>

#include "library.h"
#include "numbers.h"

// fmax and fmin as a GPU has them: a number beats NaN, and +0 is above -0.
#define LARGER(a, b) (a != a || b > a || (b == a && signbit((double)a)) ? b : a)
#define SMALLER(a, b) (a != a || b < a || (b == a && signbit((double)b)) ? b : a)
#define SAME(value) (value)

#define FOLD(wide, widen, narrow, expression) \
  for (size_t i = 0; i < n; i++) {            \
    wide a = widen(out[i]), b = widen(in[i]); \
    out[i] = narrow(expression);              \
  }

#define REDUCTION(name, element, wide, widen, narrow, floating)                             \
  static void name(enum op op, void *result, const char **parts, int ranks, size_t bytes) { \
    element *out = memcpy(result, parts[0], bytes);                                         \
    size_t n = bytes / sizeof(element);                                                     \
    bool scale = op == AVG && floating;                                                     \
    wide share = widen(narrow(1.0 / ranks));                                                \
    for (size_t i = 0; scale && i < n; i++) out[i] = narrow(widen(out[i]) * share);         \
    for (int rank = 1; rank < ranks; rank++) {                                              \
      const element *in = (const element *)parts[rank];                                     \
      if (scale) {                                                                          \
        FOLD(wide, widen, narrow, a + widen(narrow(b * share)));                            \
      } else if (op == PROD) {                                                              \
        FOLD(wide, widen, narrow, a *b);                                                    \
      } else if (op == MAX) {                                                               \
        FOLD(wide, widen, narrow, LARGER(a, b));                                            \
      } else if (op == MIN) {                                                               \
        FOLD(wide, widen, narrow, SMALLER(a, b));                                           \
      } else {                                                                              \
        FOLD(wide, widen, narrow, a + b);                                                   \
      }                                                                                     \
    }                                                                                       \
    for (size_t i = 0; op == AVG && !floating && i < n; i++) out[i] /= ranks;               \
  }

REDUCTION(reduce_i8, int8_t, int8_t, SAME, SAME, false)
REDUCTION(reduce_u8, uint8_t, uint8_t, SAME, SAME, false)
REDUCTION(reduce_i32, int32_t, int32_t, SAME, SAME, false)
REDUCTION(reduce_u32, uint32_t, uint32_t, SAME, SAME, false)
REDUCTION(reduce_i64, int64_t, int64_t, SAME, SAME, false)
REDUCTION(reduce_u64, uint64_t, uint64_t, SAME, SAME, false)
REDUCTION(reduce_f16, uint16_t, float, widen_f16, narrow_f16, true)
REDUCTION(reduce_f32, float, float, SAME, SAME, true)
REDUCTION(reduce_f64, double, double, SAME, SAME, true)
REDUCTION(reduce_bf16, uint16_t, float, widen_bf16, narrow_bf16, true)

static const struct {
  size_t width;
  void (*reduce)(enum op, void *, const char **, int, size_t);
} types[TYPES] = {
    [INT8] = {1, reduce_i8},      [UINT8] = {1, reduce_u8},    [INT32] = {4, reduce_i32},
    [UINT32] = {4, reduce_u32},   [INT64] = {8, reduce_i64},   [UINT64] = {8, reduce_u64},
    [FLOAT16] = {2, reduce_f16},  [FLOAT32] = {4, reduce_f32}, [FLOAT64] = {8, reduce_f64},
    [BFLOAT16] = {2, reduce_bf16}};

size_t width_of(enum type type) { return types[type].width; }

void reduce(enum type type, enum op op, void *result, const char **parts, int ranks, size_t bytes) {
  types[type].reduce(op, result, parts, ranks, bytes);
}
