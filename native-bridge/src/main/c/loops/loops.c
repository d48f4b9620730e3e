// The element-wise kernels, and a fold for every type and operation, named like sum_f32.
// One whose targets have another type than its sources is named like sum_f16_f32.
#include "loops.h"

#include "../../kernels/kernels.h"
#include "vectors.h"

#define VECTORS_AT_ONCE 4

// `first` and `next` say how an input x enters the accumulator v, and `last` how v leaves.
// `vectors` is a constant in each caller, so that the accumulators become registers.
// Two ranks in place have a loop of their own, in which the operands do too.
#define FOLD(op, name, first, next, last)                                                 \
  INLINE void op##_##name##_step(struct fold f, i64 at, int vectors, int lanes) {         \
    __attribute__((unused)) const name##_lane share = (name##_lane)(1.0 / f.divisor);     \
    name##_vector values[VECTORS_AT_ONCE];                                                \
    UNROLLED                                                                              \
    for (int v = 0; v < vectors; v++) {                                                   \
      values[v] = first(load_##name(f.operands[0], at + v * lanes, lanes));               \
    }                                                                                     \
    for (int k = 1; k < f.sources; k++) {                                                 \
      UNROLLED                                                                            \
      for (int v = 0; v < vectors; v++) {                                                 \
        name##_vector input = load_##name(f.operands[k], at + v * lanes, lanes);          \
        values[v] = next(values[v], input);                                               \
      }                                                                                   \
    }                                                                                     \
    UNROLLED                                                                              \
    for (int v = 0; v < vectors; v++) values[v] = last(values[v]);                        \
    for (int k = f.sources; k < f.sources + f.targets; k++) {                             \
      char *target = f.operands[k];                                                       \
      UNROLLED                                                                            \
      for (int v = 0; v < vectors; v++) {                                                 \
        store_##name(target, at + v * lanes, lanes, values[v]);                           \
      }                                                                                   \
    }                                                                                     \
  }                                                                                       \
  KERNEL(op##_##name, struct fold fold;) {                                                \
    const int lanes = VECTOR_BYTES / sizeof(name##_lane);                                 \
    i64 at = 0;                                                                           \
    if (a.fold.sources == 2 && a.fold.targets == 2) {                                     \
      char **all = a.fold.operands, *four[] = {all[0], all[1], all[2], all[3]};           \
      const struct fold pair = {four, 2, 2, a.fold.count, a.fold.divisor};                \
      for (; at + VECTORS_AT_ONCE * lanes <= pair.count; at += VECTORS_AT_ONCE * lanes) { \
        op##_##name##_step(pair, at, VECTORS_AT_ONCE, lanes);                             \
      }                                                                                   \
    }                                                                                     \
    for (; at + VECTORS_AT_ONCE * lanes <= a.fold.count; at += VECTORS_AT_ONCE * lanes) { \
      op##_##name##_step(a.fold, at, VECTORS_AT_ONCE, lanes);                             \
    }                                                                                     \
    for (; at < a.fold.count; at += lanes) {                                              \
      op##_##name##_step(a.fold, at, 1, (int)LEAST(lanes, a.fold.count - at));            \
    }                                                                                     \
  }

#define SAME(x) (x)
#define PLUS(v, x) ((v) + (x))
#define TIMES(v, x) ((v) * (x))
// As in NCCL, a NaN loses to any number, floats are scaled first and integers divided last.
#define LESSER(v, x) SELECT(((x) < (v)) | ((v) != (v)), x, v)
#define GREATER(v, x) SELECT(((x) > (v)) | ((v) != (v)), x, v)
#define SCALED(x) ((x)*share)
#define PLUS_SCALED(v, x) ((v) + (x)*share)
#define DIVIDED(v)                                                                               \
  ({                                                                                             \
    __typeof__((v)[0]) quotients[sizeof(v) / sizeof((v)[0])];                                    \
    __typeof__(v) result = (v);                                                                  \
    memcpy(quotients, &result, sizeof result);                                                   \
    for (size_t i = 0; i < sizeof quotients / sizeof *quotients; i++) quotients[i] /= f.divisor; \
    memcpy(&result, quotients, sizeof result);                                                   \
    result;                                                                                      \
  })

#define COMMON(name)                     \
  FOLD(sum, name, SAME, PLUS, SAME)      \
  FOLD(product, name, SAME, TIMES, SAME) \
  FOLD(min, name, SAME, LESSER, SAME)    \
  FOLD(max, name, SAME, GREATER, SAME)
#define INTEGER(name) COMMON(name) FOLD(average, name, SAME, PLUS, DIVIDED)
#define FLOATING(name) COMMON(name) FOLD(average, name, SCALED, PLUS_SCALED, SAME)

INTEGER(i8)
INTEGER(u8)
INTEGER(i32)
INTEGER(i64)
FLOATING(f16)
FLOATING(bf16)
FLOATING(f32)
FLOATING(f64)
FLOATING(f16_f32)
FLOATING(f32_f16)
FLOATING(bf16_f32)
FLOATING(f32_bf16)
