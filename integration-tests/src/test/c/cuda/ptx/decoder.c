// The instructions that the interpreter knows, with every modifier that each may carry.
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

// In these patterns a space stands for the dot before a modifier.
#define INTEGER " [us](16|32|64)"
#define ANY_INTEGER " [us](8|16|32|64)"
#define FLOAT " f(32|64)"
#define BITS " b(16|32|64)"
#define SCALAR " ([bus](16|32|64)|f32|f64)"
#define DATA "(( v2)? [busf]64|( v[24])? ([bus](8|16|32)|f32))"
#define PRODUCT "( (lo|hi)" INTEGER "| wide [us](16|32))"
#define COMPARISON                                 \
  "( (eq|ne)" BITS "| (eq|ne|lt|le|gt|ge)" INTEGER \
  "| (lo|ls|hi|hs) u(16|32|64)|"                   \
  " ((eq|ne|lt|le|gt|ge)u?|num|nan)" FLOAT ")"
#define COMBINED_COMPARISON " ((eq|ne|lt|le|gt|ge)u?|lo|ls|hi|hs|num|nan) (and|or|xor)" SCALAR

static const struct form {
  const char *name;
  enum opcode opcode;
  const char *operands, *modifiers;
} forms[] = {
    {"add", ADD, "dss", INTEGER "|( rn)?" FLOAT},
    {"sub", SUB, "dss", INTEGER "|( rn)?" FLOAT},
    {"mul", MUL, "dss", PRODUCT "|( rn)?" FLOAT},
    {"mad", MAD, "dsss", PRODUCT "| rn" FLOAT},
    {"fma", MAD, "dsss", " rn" FLOAT},
    {"div", DIV, "dss", INTEGER "| rn" FLOAT},
    {"rem", REM, "dss", INTEGER},
    {"min", MIN, "dss", INTEGER "|" FLOAT},
    {"max", MAX, "dss", INTEGER "|" FLOAT},
    {"abs", ABS, "ds", " s(16|32|64)|" FLOAT},
    {"neg", NEG, "ds", " s(16|32|64)|" FLOAT},
    {"rcp", RCP, "ds", " rn" FLOAT},
    {"sqrt", SQRT, "ds", " rn" FLOAT},
    {"and", AND, "dss", BITS "| pred"},
    {"or", OR, "dss", BITS "| pred"},
    {"xor", XOR, "dss", BITS "| pred"},
    {"not", NOT, "ds", BITS "| pred"},
    {"shl", SHL, "dss", BITS},
    {"shr", SHR, "dss", BITS "|" INTEGER},
    {"shf", SHF, "dsss", " [lr] (wrap|clamp) b32"},
    {"bfe", BFE, "dsss", " [us](32|64)"},
    {"popc", POPC, "ds", " b(32|64)"},
    {"clz", CLZ, "ds", " b(32|64)"},
    {"setp", SETP, "dss", COMPARISON},
    {"setp", SETP, "dsss", COMBINED_COMPARISON},
    {"selp", SELP, "dsss", SCALAR},
    {"cvt", CVT, "ds", ANY_INTEGER ANY_INTEGER "| r[nzmp]" FLOAT ANY_INTEGER},
    {"cvt", CVT, "ds", " r[nzmp]i(" ANY_INTEGER FLOAT "| f32 f32| f64 f64)"},
    {"cvt", CVT, "ds", " f64 f32| r[nzmp] f32 f64"},
    // An address is the same number in every state space.
    {"cvta", MOV, "ds", "( to)? (global|shared|local|const) u64"},
    {"mov", MOV, "ds", SCALAR "| pred"},
    {"ld", LD, "da", "(( volatile)?( global| shared)?| global nc| local| param| const)" DATA},
    {"st", ST, "as", "(( volatile)?( global| shared)?| local)" DATA},
    {"atom", ATOM, "das", "( global| shared)? add (u32|s32|u64|f32|f64)"},
    {"shfl", SHFL, "dssss", " sync (up|down|bfly|idx) b32"},
    {"vote", VOTE, "dss", WARP_SIZE == 64 ? " sync ballot b64" : " sync ballot b32"},
    {"membar", MEMBAR, "", " (cta|gl|sys)"},
    {"bar", BAR, "s", " sync"},
    {"bra", BRA, "l", "( uni)?"},
    {"ret", BRA, "", ""},
    {"exit", BRA, "", ""},
};

const char *const space_names[SPACES] = {"generic", "global", "shared", "local", "param", "const"};

// Indexed by the set of outcomes.
static const char *const comparisons[] = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                          "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
static const char *const unsigned_comparisons[] = {"", "lo", "", "ls", "hi", "", "hs"};

static int index_of(const char *word, const char *const *words, int count) {
  while (--count > 0 && strcmp(word, words[count])) continue;
  return count;
}

bool decode_type(const char *name, struct type *type) {
  if (!strcmp(name, "pred")) {
    *type = (struct type){'p', 1};
    return true;
  }
  if (!*name || !strchr("busf", *name)) return false;
  char *end;
  long bits = strtol(name + 1, &end, 10);
  if (*end || (bits != 8 && bits != 16 && bits != 32 && bits != 64)) return false;
  *type = (struct type){*name, (int)bits};
  return true;
}

static void apply_modifier(const char *word, struct instruction *in) {
  if (decode_type(word, &in->source_type) && !in->type.kind) in->type = in->source_type;
  if (!in->space) in->space = index_of(word, space_names, SPACES);
  in->comparison |= index_of(word, comparisons, COUNT(comparisons)) |
                    index_of(word, unsigned_comparisons, COUNT(unsigned_comparisons));
#define SET_MODIFIER(name) in->has.name##_ |= !strcmp(word, #name);
  MODIFIERS(SET_MODIFIER)
}

static bool allows(size_t form, const char *modifiers) {
  static regex_t *patterns[COUNT(forms)];
  if (!patterns[form]) {
    char pattern[256];
    snprintf(pattern, sizeof pattern, "^(%s)$", forms[form].modifiers);
    patterns[form] = sim_allocate(sizeof(regex_t));
    if (regcomp(patterns[form], pattern, REG_EXTENDED | REG_NOSUB)) abort();
  }
  return !regexec(patterns[form], modifiers, 0, NULL, 0);
}

const char *decode(const char *mnemonic, struct instruction *instruction) {
  size_t length = strcspn(mnemonic, ".");
  char modifiers[strlen(mnemonic) + 1], *rest;
  strcpy(modifiers, mnemonic + length);
  for (char *dot = modifiers; (dot = strchr(dot, '.'));) *dot = ' ';
  for (size_t i = 0; i < COUNT(forms); i++) {
    if (strlen(forms[i].name) != length || strncmp(forms[i].name, mnemonic, length)) continue;
    if (!allows(i, modifiers)) continue;
    instruction->opcode = forms[i].opcode;
    for (char *word = strtok_r(modifiers, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
      apply_modifier(word, instruction);
    }
    return forms[i].operands;
  }
  return NULL;
}
