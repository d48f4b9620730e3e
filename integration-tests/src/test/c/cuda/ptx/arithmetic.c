// The instructions that touch only registers. Each is computed for all lanes, active or not, so
// that the loops vectorise; none can trap.
#include <math.h>
#include <string.h>

#include "interpreter.h"

// Evaluates an expression of a, b and c, which LOAD reads as type T, in every lane.
#define EACH_LANE(T, LOAD, expression)                                                 \
  for (int lane = 0; lane < WARP_SIZE; lane++) {                                       \
    __attribute__((unused)) T a = LOAD(x[lane]), b = LOAD(y[lane]), c = LOAD(z[lane]); \
    out[lane] = (expression);                                                          \
  }                                                                                    \
  return
#define EXTENDED(value) extend(value, type)
#define RAW(expression) EACH_LANE(uint64_t, , expression)
#define INTEGER(expression) EACH_LANE(uint64_t, EXTENDED, expression)
#define FLOAT(expression)                               \
  if (type.bits == 32) {                                \
    EACH_LANE(float, to_float, from_float(expression)); \
  }                                                     \
  EACH_LANE(double, to_double, from_double(expression))
#define OPERANDS                                                                         \
  const struct instruction *in, const uint64_t *x, const uint64_t *y, const uint64_t *z, \
      uint64_t *restrict out

union float_bits {
  uint32_t bits;
  float value;
};

union double_bits {
  uint64_t bits;
  double value;
};

static float to_float(uint64_t bits) { return (union float_bits){(uint32_t)bits}.value; }

static double to_double(uint64_t bits) { return (union double_bits){bits}.value; }

// A GPU has one single-precision NaN for all results.
static uint64_t from_float(float value) {
  return value != value ? 0x7fffffff : (union float_bits){.value = value}.bits;
}

static uint64_t from_double(double value) { return (union double_bits){.value = value}.bits; }

static double to_real(uint64_t bits, struct type type) {
  return type.bits == 32 ? to_float(bits) : to_double(bits);
}

static uint64_t from_real(double value, struct type type) {
  return type.bits == 32 ? from_float((float)value) : from_double(value);
}

uint64_t add_values(struct type type, uint64_t a, uint64_t b) {
  return type.kind == 'f' ? from_real(to_real(a, type) + to_real(b, type), type) : a + b;
}

static void compute_float(OPERANDS) {
  struct type type = in->type;
  uint64_t sign = 1ull << (type.bits - 1);
  switch (in->opcode) {
    case ADD:
      FLOAT(a + b);
    case SUB:
      FLOAT(a - b);
    case MUL:
      FLOAT(a * b);
    case MAD:
      FLOAT(type.bits == 32 ? fmaf(a, b, c) : fma(a, b, c));
    case DIV:
      FLOAT(a / b);
    case RCP:
      FLOAT(1 / a);
    case SQRT:
      FLOAT(sqrt(a));
    case MIN:
      FLOAT(b != b || a < b || (a == b && signbit(a)) ? a : b);
    case MAX:
      FLOAT(b != b || a > b || (a == b && signbit(b)) ? a : b);
    case ABS:
      RAW(a & ~sign);
    case NEG:
      RAW(a ^ sign);
    default:
      __builtin_trap();
  }
}

static __int128 widen(uint64_t value, struct type type) {
  return type.kind == 's' ? (__int128)(int64_t)value : (__int128)value;
}

static uint64_t high_half(uint64_t a, uint64_t b, struct type type) {
  return (unsigned __int128)widen(a, type) * widen(b, type) >> type.bits;
}

static uint64_t shift_right(uint64_t value, uint32_t count, struct type type) {
  return widen(value, type) >> (count < 64 ? count : 64);
}

static uint64_t funnel_shift(const struct instruction *in, uint32_t low, uint32_t high,
                             uint32_t count) {
  uint64_t both = (uint64_t)high << 32 | low;
  count = !in->has.clamp_ ? count % 32 : count < 32 ? count : 32;
  return in->has.l_ ? both << count >> 32 : both >> count;
}

static uint64_t extract_field(uint64_t value, uint8_t start, uint8_t length, struct type type) {
  if (!length) return 0;
  return extend(shift_right(value, start, type),
                (struct type){type.kind, length < 64 ? length : 64});
}

static void compute_integer(OPERANDS) {
  struct type type = in->type;
  // Flipping this bit makes an unsigned comparison order signed values.
  uint64_t bias = (uint64_t)(type.kind == 's') << 63;
  switch (in->opcode) {
    case ADD:
      RAW(a + b);
    case SUB:
      RAW(a - b);
    case MUL:
      INTEGER(in->has.hi_ ? high_half(a, b, type) : a * b);
    case MAD:
      INTEGER((in->has.hi_ ? high_half(a, b, type) : a * b) + z[lane]);
    case DIV:
      INTEGER(b ? (uint64_t)(widen(a, type) / widen(b, type)) : ~0ull);
    case REM:
      INTEGER(b ? (uint64_t)(widen(a, type) % widen(b, type)) : ~0ull);
    case MIN:
      INTEGER((a ^ bias) < (b ^ bias) ? a : b);
    case MAX:
      INTEGER((a ^ bias) > (b ^ bias) ? a : b);
    case ABS:
      INTEGER(a & bias ? -a : a);
    case NEG:
      RAW(-a);
    case AND:
      RAW(a & b);
    case OR:
      RAW(a | b);
    case XOR:
      RAW(a ^ b);
    case NOT:
      RAW(~a);
    case SHL:
      RAW((uint32_t)b < 64 ? a << (uint32_t)b : 0);
    case SHR:
      INTEGER(shift_right(a, y[lane], type));
    case SHF:
      RAW(funnel_shift(in, a, b, c));
    case BFE:
      INTEGER(extract_field(a, b, c, type));
    case POPC:
      INTEGER(__builtin_popcountll(a));
    case CLZ:
      INTEGER(a ? __builtin_clzll(a) - (64 - type.bits) : type.bits);
    default:
      __builtin_trap();
  }
}

static void compare(OPERANDS) {
  struct type type = in->type;
  int holds = in->comparison;
  bool less = holds & LESS, equal = holds & EQUAL, greater = holds & GREATER;
  bool unordered = holds & UNORDERED;
  uint64_t bias = (uint64_t)(type.kind == 's') << 63;
  if (type.kind != 'f') {
    INTEGER((less & ((a ^ bias) < (b ^ bias))) | (equal & (a == b)) |
            (greater & ((a ^ bias) > (b ^ bias))));
  }
#define REAL(value) to_real(value, type)
  EACH_LANE(double, REAL, a<b ? less : a> b ? greater : a == b ? equal : unordered);
}

static double round_to_integer(double value, struct modifiers has) {
  return has.rzi_ ? trunc(value) : has.rmi_ ? floor(value) : has.rpi_ ? ceil(value) : rint(value);
}

static uint64_t saturate(double value, struct type type) {
  bool is_signed = type.kind == 's';
  uint64_t largest = ~0ull >> (64 - type.bits + is_signed);
  double limit = ldexp(1, type.bits - is_signed);
  if (value >= limit) return largest;
  if (value < 0) return !is_signed ? 0 : value < -limit ? ~largest : (uint64_t)(int64_t)value;
  return (uint64_t)value;
}

// A long double holds any source exactly.
static uint64_t round_to_float(long double exact, const struct instruction *in) {
  bool single = in->type.bits == 32;
  double nearest = single ? (float)exact : (double)exact;
  bool down = in->has.rm_ || (in->has.rz_ && exact > 0);
  bool up = in->has.rp_ || (in->has.rz_ && exact < 0);
  if ((down && nearest > exact) || (up && nearest < exact)) {
    float toward = up ? INFINITY : -INFINITY;
    nearest = single ? nextafterf(nearest, toward) : nextafter(nearest, toward);
  }
  return from_real(nearest, in->type);
}

static uint64_t float_to_integer(double value, const struct instruction *in) {
  if (value == value) return saturate(round_to_integer(value, in->has), in->type);
  bool any_64_bits = in->source_type.bits == 64 || in->type.bits == 64;
  return any_64_bits ? extend(1ull << (in->type.bits - 1), in->type) : 0;
}

static void convert(OPERANDS) {
  struct type type = in->source_type, to = in->type;
  if (type.kind != 'f' && to.kind != 'f') {
    INTEGER(extend(a, to));
  } else if (type.kind != 'f') {
    INTEGER(round_to_float(type.kind == 's' ? (long double)(int64_t)a : (long double)a, in));
  } else if (to.kind != 'f') {
    EACH_LANE(double, REAL, float_to_integer(a, in));
  } else if (to.bits == type.bits) {
    FLOAT(round_to_integer(a, in->has));
  } else if (in->has.rz_ || in->has.rm_ || in->has.rp_) {
    EACH_LANE(double, REAL, round_to_float(a, in));
  }
  EACH_LANE(double, REAL, from_real(a, to));
}

static void evaluate(OPERANDS) {
  switch (in->opcode) {
    case MOV:
      RAW(a);
    case SELP:
      RAW(c & 1 ? a : b);
    case SETP:
      compare(in, x, y, z, out);
      return;
    case CVT:
      convert(in, x, y, z, out);
      return;
    default:
      (in->type.kind == 'f' ? compute_float : compute_integer)(in, x, y, z, out);
  }
}

static void pack(const struct instruction *in, lanes *registers, uint64_t *out) {
  struct type part = {'b', in->type.bits / in->source_count};
  for (int i = 1; i < in->source_count; i++) {
    for (int lane = 0; lane < WARP_SIZE; lane++) {
      out[lane] = extend(out[lane], (struct type){'b', i * part.bits}) |
                  registers[in->sources[i]][lane] << i * part.bits;
    }
  }
}

// The second result of setp is from the opposite comparison. Both are joined with a predicate.
static void join_predicates(const struct instruction *in, const uint64_t *predicate,
                            lanes *results) {
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    uint64_t other = predicate[lane] ^ in->predicate_negated;
    results[1][lane] = ~results[0][lane];
    for (int i = 0; i < 2; i++) {
      if (in->has.and_) results[i][lane] &= other;
      if (in->has.or_) results[i][lane] |= other;
      if (in->has.xor_) results[i][lane] ^= other;
    }
  }
}

void compute(const struct instruction *in, lanes *registers, uint64_t mask) {
  lanes results[4];
  const int *s = in->sources;
  evaluate(in, registers[s[0]], registers[s[1]], registers[s[2]], results[0]);
  if (in->opcode == SETP && (in->source_count > 2 || in->destination_count > 1)) {
    join_predicates(in, registers[s[2]], results);
  } else if (in->opcode == MOV) {
    if (in->source_count > 1) pack(in, registers, results[0]);
    for (int i = 1; i < in->destination_count; i++) {
      int shift = i * in->type.bits / in->destination_count;
      for (int lane = 0; lane < WARP_SIZE; lane++) results[i][lane] = results[0][lane] >> shift;
    }
  }
  for (int i = 0; i < in->destination_count; i++) {
    uint64_t *destination = registers[in->destinations[i]];
    if (mask == ALL_LANES) {
      memcpy(destination, results[i], sizeof(lanes));
      continue;
    }
    for (uint64_t left = mask; left; left &= left - 1) {
      destination[__builtin_ctzll(left)] = results[i][__builtin_ctzll(left)];
    }
  }
}
