// The parsed form of a PTX module. It never changes, so modules with the same text share it.
#pragma once

#include "../driver.h"

// With 64, a warp behaves as an AMD wavefront.
#ifndef WARP_SIZE
#define WARP_SIZE 32
#endif

// Makes room for one more element in an array that starts null, and gives its address.
#define APPEND(array, count) ((array) = grow(array, count, sizeof *(array)), &(array)[(count)++])
void *grow(void *array, size_t count, size_t element_bytes);

// clang-format off
enum opcode {
  ADD, SUB, MUL, MAD, DIV, REM, MIN, MAX, ABS, NEG, RCP, SQRT,
  AND, OR, XOR, NOT, SHL, SHR, SHF, BFE, POPC, CLZ,
  SETP, SELP, CVT, MOV, LD, ST, ATOM, SHFL, VOTE, MEMBAR, BAR, BRA
};

// The modifiers that change what an instruction does here. The decoder checks the others too.
#define MODIFIERS(X) \
  X(hi) X(l) X(clamp) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) \
  X(and) X(or) X(xor) X(up) X(down) X(bfly) X(cta) X(v2) X(v4)
// clang-format on
#define MODIFIER_FIELD(name) bool name##_ : 1;
struct modifiers {
  MODIFIERS(MODIFIER_FIELD)
};

enum space { GENERIC, GLOBAL, SHARED, LOCAL, PARAM, CONST, SPACES };
extern const char *const space_names[SPACES];

// A comparison is the set of outcomes for which it holds.
enum outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

struct type {
  char kind;  // the first letter of its name: b, u, s, f or p
  int bits;
};

// Every operand is a register: literals and the addresses of variables get one each.
enum { SINK, TID, NTID, CTAID, NCTAID, LANEID, SPECIAL_REGISTERS };

struct instruction {
  enum opcode opcode;
  struct modifiers has;
  struct type type, source_type;  // differ only for cvt
  enum space space;
  int comparison;
  int guard;  // a predicate register, or SINK for none
  bool guard_negated, predicate_negated;
  int destinations[4], destination_count, sources[4], source_count;
  int base;  // with the offset, an address
  int64_t offset;
  int target, reconvergence;  // of a branch; the kernel's length stands for its exit
  int line;
};

struct literal {
  int reg;
  uint64_t value;
};

struct kernel {
  char *name;
  int parameter;  // a variable
  struct instruction *code;
  struct literal *literals;
  int length, literal_count, register_count;
};

struct variable {
  char *name;
  enum space space;
  size_t bytes, alignment;
  char *initial;  // null unless it has an initializer
};

struct program {
  struct kernel *kernels;
  struct variable *variables;
  int kernel_count, variable_count;
  char error[160];  // empty if the text parsed
};

// Each variable lies in the middle of 4 GB of addresses of its own, so that an overrun never
// reaches another. It is no better aligned than it asks to be.
#define VARIABLE_ADDRESSES (1ull << 62)
static inline uint64_t variable_address(const struct program *program, int index) {
  return VARIABLE_ADDRESSES + ((uint64_t)index << 32) + (1u << 31) +
         program->variables[index].alignment;
}

// Parses each distinct text once, and keeps the result for the life of the process.
const struct program *parse_program(const char *text);

// Fills in what a word such as ld.global.f32 says, and gives a letter for each operand:
// destination, source, address or label. Gives null if any part is unknown. Not thread-safe.
const char *decode(const char *mnemonic, struct instruction *instruction);
bool decode_type(const char *name, struct type *type);

void find_reconvergence_points(struct kernel *kernel);
