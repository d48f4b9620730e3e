// Turns PTX text into a program. Whatever it does not know is an error.
#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

#define LONGEST_TOKEN 256

struct name {
  char text[LONGEST_TOKEN];
  int index;  // of a register or an instruction
  int count;  // of registers, for a declaration such as %r<8>
};

struct parser {
  const char *rest;
  char token[LONGEST_TOKEN];  // empty at the end of the text
  int line;
  struct program *program;
  struct kernel *kernel;
  struct name *registers, *labels, *branches;
  int register_count, label_count, branch_count;
  jmp_buf on_error;
};

void *grow(void *array, size_t count, size_t element_bytes) {
  if (count & (count - 1)) return array;
  array = realloc(array, (count ? 2 * count : 1) * element_bytes);
  if (!array) abort();
  return array;
}

static _Noreturn void fail(struct parser *p, const char *problem, const char *subject) {
  snprintf(p->program->error, sizeof p->program->error, "line %d: %s '%.80s'", p->line, problem,
           subject);
  longjmp(p->on_error, 1);
}

static bool is_word_character(char c) { return c && (isalnum((uint8_t)c) || strchr("_$%.\"", c)); }

static void advance(struct parser *p) {
  for (;;) {
    while (isspace((uint8_t)*p->rest)) p->line += *p->rest++ == '\n';
    if (strncmp(p->rest, "//", 2)) break;
    p->rest = strchrnul(p->rest, '\n');
  }
  size_t length = 0;
  while (is_word_character(p->rest[length])) length++;
  if (!length && *p->rest) length = 1;
  if (length >= LONGEST_TOKEN) fail(p, "too long a word", p->rest);
  memcpy(p->token, p->rest, length);
  p->token[length] = 0;
  p->rest += length;
}

static bool accept(struct parser *p, const char *token) {
  if (strcmp(p->token, token)) return false;
  advance(p);
  return true;
}

static void expect(struct parser *p, const char *token) {
  if (!accept(p, token)) fail(p, "unexpected", p->token);
}

static struct name take_name(struct parser *p, int index) {
  struct name name = {.index = index};
  if (!is_word_character(*p->token)) fail(p, "unexpected", p->token);
  strcpy(name.text, p->token);
  advance(p);
  return name;
}

// 32 or 64 for a literal such as 0f3F800000 or 0d3FF0000000000000, and otherwise 0.
static int float_literal_bits(const char *token) {
  return !strncmp(token, "0f", 2) ? 32 : !strncmp(token, "0d", 2) ? 64 : 0;
}

static uint64_t take_number(struct parser *p) {
  bool negative = accept(p, "-"), floating = float_literal_bits(p->token);
  char *end;
  uint64_t value = floating ? strtoull(p->token + 2, &end, 16) : strtoull(p->token, &end, 0);
  if (end == p->token || *end || (negative && floating)) fail(p, "bad number", p->token);
  advance(p);
  return negative ? -value : value;
}

static struct type take_type(struct parser *p) {
  struct type type;
  if (*p->token != '.' || !decode_type(p->token + 1, &type)) fail(p, "unknown type", p->token);
  advance(p);
  return type;
}

static int parse_variable(struct parser *p, enum space space) {
  size_t alignment = accept(p, ".align") ? take_number(p) : 0;
  size_t element = take_type(p).bits / 8;
  struct variable *v = APPEND(p->program->variables, p->program->variable_count);
  *v = (struct variable){strdup(take_name(p, 0).text), space, element,
                         alignment ? alignment : element, NULL};
  if (accept(p, "[")) {
    v->bytes *= take_number(p);
    expect(p, "]");
  }
  if ((space == GLOBAL || space == CONST) && accept(p, "=")) {
    v->initial = sim_allocate(v->bytes);
    bool list = accept(p, "{");
    size_t offset = 0;
    do {
      if (offset == v->bytes) fail(p, "too many values for", v->name);
      uint64_t value = take_number(p);
      memcpy(v->initial + offset, &value, element);
      offset += element;
    } while (list && accept(p, ","));
    if (list) expect(p, "}");
  }
  return p->program->variable_count - 1;
}

static bool accept_variable(struct parser *p) {
  for (enum space space = GLOBAL; space < SPACES; space++) {
    if (space == PARAM || *p->token != '.' || strcmp(p->token + 1, space_names[space])) continue;
    advance(p);
    parse_variable(p, space);
    expect(p, ";");
    return true;
  }
  return false;
}

static void parse_registers(struct parser *p) {
  take_type(p);
  do {
    struct name name = take_name(p, p->kernel->register_count);
    if (accept(p, "<")) {
      name.count = (int)take_number(p);
      expect(p, ">");
    }
    p->kernel->register_count += name.count ? name.count : 1;
    *APPEND(p->registers, p->register_count) = name;
  } while (accept(p, ","));
  expect(p, ";");
}

// The latest declaration wins, as inner scopes reuse their names.
static int find_register(struct parser *p, const char *text) {
  for (int i = p->register_count - 1; i >= 0; i--) {
    const struct name *name = &p->registers[i];
    size_t length = strlen(name->text);
    if (strncmp(text, name->text, length)) continue;
    if (!name->count && !text[length]) return name->index;
    if (!isdigit((uint8_t)text[length])) continue;
    char *end;
    long number = strtol(text + length, &end, 10);
    if (!*end && number < name->count) return name->index + (int)number;
  }
  return -1;
}

static int take_register(struct parser *p) {
  int reg = find_register(p, p->token);
  if (reg < 0) fail(p, "unknown register", p->token);
  advance(p);
  return reg;
}

static int literal_register(struct kernel *kernel, uint64_t value) {
  for (int i = 0; i < kernel->literal_count; i++) {
    if (kernel->literals[i].value == value) return kernel->literals[i].reg;
  }
  *APPEND(kernel->literals, kernel->literal_count) =
      (struct literal){kernel->register_count, value};
  return kernel->register_count++;
}

static int take_register_or_variable(struct parser *p) {
  static const char *const special[SPECIAL_REGISTERS] = {[TID] = "%tid.x",
                                                         [NTID] = "%ntid.x",
                                                         [CTAID] = "%ctaid.x",
                                                         [NCTAID] = "%nctaid.x",
                                                         [LANEID] = "%laneid"};
  if (find_register(p, p->token) >= 0) return take_register(p);
  for (int reg = TID; reg < SPECIAL_REGISTERS; reg++) {
    if (accept(p, special[reg])) return reg;
  }
  for (int i = p->program->variable_count - 1; i >= 0; i--) {
    if (accept(p, p->program->variables[i].name)) {
      return literal_register(p->kernel, variable_address(p->program, i));
    }
  }
  fail(p, "unknown operand", p->token);
}

static int take_source(struct parser *p, struct type type) {
  if (*p->token != '-' && !isdigit((uint8_t)*p->token)) return take_register_or_variable(p);
  if (type.kind == 'f' && float_literal_bits(p->token) != type.bits) {
    fail(p, "a literal of another type", p->token);
  }
  return literal_register(p->kernel, take_number(p));
}

// One operand, or a list of them in braces, which only a vector access or a mov may have.
static void parse_operand(struct parser *p, struct instruction *in, bool destination) {
  int *count = destination ? &in->destination_count : &in->source_count;
  bool vector = in->has.v2_ || in->has.v4_;
  bool list = (vector || (in->opcode == MOV && in->type.kind == 'b')) && accept(p, "{");
  bool pair = destination && (in->opcode == SETP || in->opcode == SHFL);
  if (in->opcode == SETP && in->source_count == 2) in->predicate_negated = accept(p, "!");
  do {
    if (*count == 4) fail(p, "too many operands at", p->token);
    if (destination) {
      in->destinations[(*count)++] = accept(p, "_") ? SINK : take_register(p);
    } else {
      in->sources[(*count)++] = take_source(p, in->source_type);
    }
  } while (list ? accept(p, ",") : pair && *count == 1 && accept(p, "|"));
  if (vector && *count != (in->has.v2_ ? 2 : 4)) fail(p, "a vector of another length at", p->token);
  if (list) expect(p, "}");
}

static void parse_instruction(struct parser *p) {
  struct instruction in = {.line = p->line};
  if (accept(p, "@")) {
    in.guard_negated = accept(p, "!");
    in.guard = take_register(p);
  }
  const char *operands = decode(p->token, &in);
  if (!operands) fail(p, "unknown instruction", p->token);
  advance(p);
  if (in.opcode == BAR && strcmp(p->token, "0")) fail(p, "unknown barrier", p->token);
  for (const char *operand = operands; *operand; operand++) {
    if (operand > operands) expect(p, ",");
    if (*operand == 'l') {
      *APPEND(p->branches, p->branch_count) = take_name(p, p->kernel->length);
    } else if (*operand == 'a') {
      expect(p, "[");
      in.base = take_register_or_variable(p);
      if (accept(p, "+")) in.offset = (int64_t)take_number(p);
      expect(p, "]");
    } else {
      parse_operand(p, &in, *operand == 'd');
    }
  }
  expect(p, ";");
  *APPEND(p->kernel->code, p->kernel->length) = in;
}

static void parse_scope(struct parser *p) {
  while (!accept(p, "}")) {
    if (accept(p, "{")) {
      parse_scope(p);
    } else if (accept(p, ".reg")) {
      parse_registers(p);
    } else if (accept(p, ".pragma")) {
      expect(p, "\"nounroll\"");
      expect(p, ";");
    } else if (*p->rest == ':') {
      *APPEND(p->labels, p->label_count) = take_name(p, p->kernel->length);
      expect(p, ":");
    } else if (!accept_variable(p)) {
      parse_instruction(p);
    }
  }
}

static int find_label(struct parser *p, const char *text) {
  for (int i = 0; i < p->label_count; i++) {
    if (!strcmp(p->labels[i].text, text)) return p->labels[i].index;
  }
  fail(p, "unknown label", text);
}

static void parse_kernel(struct parser *p) {
  struct kernel *kernel = p->kernel = APPEND(p->program->kernels, p->program->kernel_count);
  *kernel = (struct kernel){strdup(take_name(p, 0).text), .register_count = SPECIAL_REGISTERS};
  p->register_count = p->label_count = p->branch_count = 0;
  expect(p, "(");
  expect(p, ".param");
  kernel->parameter = parse_variable(p, PARAM);
  expect(p, ")");
  // These guide the compiler's use of registers.
  while (accept(p, ".maxntid") || accept(p, ".minnctapersm")) {
    do take_name(p, 0);
    while (accept(p, ","));
  }
  expect(p, "{");
  parse_scope(p);
  for (int i = 0; i < kernel->length; i++) kernel->code[i].target = kernel->length;
  for (int i = 0; i < p->branch_count; i++) {
    kernel->code[p->branches[i].index].target = find_label(p, p->branches[i].text);
  }
  find_reconvergence_points(kernel);
}

static void parse_module(struct parser *p) {
  if (setjmp(p->on_error)) return;
  advance(p);
  expect(p, ".version");
  take_name(p, 0);
  expect(p, ".target");
  take_name(p, 0);
  expect(p, ".address_size");
  expect(p, "64");
  while (*p->token) {
    accept(p, ".visible");
    if (accept_variable(p)) continue;
    expect(p, ".entry");
    parse_kernel(p);
  }
}

const struct program *parse_program(const char *text) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static struct parsed {
    char *text;
    struct program program;
    struct parsed *next;
  } * cache;
  pthread_mutex_lock(&lock);
  struct parsed *entry = cache;
  while (entry && strcmp(entry->text, text)) entry = entry->next;
  if (!entry) {
    entry = sim_allocate(sizeof *entry);
    *entry = (struct parsed){strdup(text), .next = cache};
    cache = entry;
    struct parser parser = {.rest = text, .line = 1, .program = &entry->program};
    parse_module(&parser);
    free(parser.registers);
    free(parser.labels);
    free(parser.branches);
  }
  pthread_mutex_unlock(&lock);
  return &entry->program;
}
