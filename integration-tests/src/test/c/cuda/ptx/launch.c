// Loaded modules, and a launch from its parameter to its last block.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interpreter.h"

API int cuMemGetAddressRange_v2(device_address *base, size_t *bytes, device_address address);

struct ptx_module {
  const struct program *program;
  _Atomic int references;
  _Atomic uint64_t launches;  // counted by module, so that other ranks do not change the orders
  char *variables[];          // null for those that a launch owns
};

int ptx_load(const char *text, struct ptx_module **result) {
  const struct program *program = parse_program(text);
  if (*program->error) {
    char finding[256];
    snprintf(finding, sizeof finding, "cannot parse the PTX: %s", program->error);
    return ptx_record_finding(INVALID_IMAGE, finding);
  }
  struct ptx_module *module =
      sim_allocate(sizeof *module + program->variable_count * sizeof *module->variables);
  module->program = program;
  module->references = 1;
  for (int i = 0; i < program->variable_count; i++) {
    const struct variable *v = &program->variables[i];
    if (v->space != GLOBAL && v->space != CONST) continue;
    module->variables[i] = sim_allocate(v->bytes);
    if (v->initial) memcpy(module->variables[i], v->initial, v->bytes);
  }
  *result = module;
  return SUCCESS;
}

void ptx_unload(struct ptx_module *module) {
  if (--module->references) return;
  for (int i = 0; i < module->program->variable_count; i++) free(module->variables[i]);
  free(module);
}

char *module_variable(struct ptx_module *module, int index) { return module->variables[index]; }

void report(struct ptx_launch *launch, const char *kind, const char *format, ...) {
  int line = launch->current->line;
  if (launch->finding_count == MAX_FINDINGS) return;
  for (int i = 0; i < launch->finding_count; i++) {
    if (launch->findings[i].line == line && !strcmp(launch->findings[i].kind, kind)) return;
  }
  launch->findings[launch->finding_count++] = (struct finding){kind, line};
  char details[320], text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(details, sizeof details, format, arguments);
  va_end(arguments);
  snprintf(text, sizeof text, "%s: %s at line %d: %s", launch->kernel->name, kind, line, details);
  ptx_record_finding(INVALID_VALUE, text);
}

static void fill(lanes reg, uint64_t first, uint64_t step) {
  for (int lane = 0; lane < WARP_SIZE; lane++) reg[lane] = first + lane * step;
}

static void create_warps(struct ptx_launch *launch) {
  const struct kernel *kernel = launch->kernel;
  for (int w = 0; w < WARPS; w++) {
    lanes *registers = sim_allocate(kernel->register_count * sizeof *registers);
    memset(registers, 0xff, kernel->register_count * sizeof *registers);
    fill(registers[TID], w * WARP_SIZE, 1);
    fill(registers[LANEID], 0, 1);
    fill(registers[NTID], THREADS_PER_BLOCK, 0);
    fill(registers[NCTAID], launch->blocks, 0);
    for (int i = 0; i < kernel->literal_count; i++) {
      fill(registers[kernel->literals[i].reg], kernel->literals[i].value, 0);
    }
    launch->warps[w] = (struct warp){.registers = registers, .first_thread = w * WARP_SIZE};
  }
}

static void finish(struct ptx_launch *launch) {
  for (int i = 0; i < launch->allocation_count; i++) {
    struct region *r = &launch->allocations[i];
    if (r->sectors_loaded) ptx_record_loads(r->address, r->bytes, r->sectors_loaded);
    free(r->histories);
  }
  for (int i = 0; i < launch->program->variable_count; i++) {
    struct region *r = &launch->variables[i];
    if (r->space == SHARED || r->space == LOCAL) free(r->backing);
    free(r->histories);
  }
  for (int w = 0; w < WARPS; w++) free(launch->warps[w].registers);
  free(launch->allocations);
  free(launch->variables);
  free_ordering(launch->ordering);
  ptx_record_launch(launch->kernel->name);
  log_launch(launch->kernel->name, launch->blocks_with_work);
  ptx_unload(launch->module);
}

static bool run_launch(struct work *work) {
  struct ptx_launch *launch = (struct ptx_launch *)work;
  launch->variables = sim_allocate(launch->program->variable_count * sizeof *launch->variables);
  create_warps(launch);
  int left[LARGEST_GRID];
  for (int i = 0; i < launch->blocks; i++) left[i] = i;
  for (int count = launch->blocks; count && !launch->stopped; count--) {
    int *pick = &left[random_below(launch, count)];
    launch->block = *pick;
    *pick = left[count - 1];
    for (int w = 0; w < WARPS; w++) fill(launch->warps[w].registers[CTAID], launch->block, 0);
    start_block_ordering(launch);
    launch->block_has_work = false;
    run_block(launch);
    launch->blocks_with_work += launch->block_has_work;
  }
  finish(launch);
  return true;
}

// A kernel may touch only the allocations that its parameter points into. They are looked up now,
// because the thread that runs the launch may have another context.
static int add_allocation(struct ptx_launch *launch, device_address address) {
  struct region r = {.space = GLOBAL};
  TRY(sim_translate(launch->kernel->name, address, 0, &r.backing));
  // An empty slice may point just past the end.
  if (cuMemGetAddressRange_v2(&r.address, &r.bytes, address)) {
    TRY(cuMemGetAddressRange_v2(&r.address, &r.bytes, address - 1));
  }
  r.backing -= address - r.address;
  for (int i = 0; i < launch->allocation_count; i++) {
    if (launch->allocations[i].address == r.address) return SUCCESS;
  }
  *APPEND(launch->allocations, launch->allocation_count) = r;
  return SUCCESS;
}

int ptx_prepare_launch(struct ptx_module *module, const char *name, int blocks,
                       const void *parameter, struct work **work) {
  const struct program *program = module->program;
  const struct kernel *kernel = program->kernels, *end = kernel + program->kernel_count;
  while (kernel < end && strcmp(kernel->name, name)) kernel++;
  if (kernel == end) return sim_violation(NOT_FOUND, "the PTX has no entry %s", name);
  size_t bytes = program->variables[kernel->parameter].bytes;
  struct ptx_launch *launch = sim_allocate(sizeof *launch + bytes);
  launch->work.step = run_launch;
  launch->module = module;
  launch->program = program;
  launch->kernel = kernel;
  launch->blocks = blocks < ptx_block_limit() ? blocks : ptx_block_limit();
  launch->random = ptx_seed() + (module->launches++ << 32);
  memcpy(launch->words, parameter, bytes);
  for (size_t i = 0; i < bytes / sizeof *launch->words; i++) {
    int status =
        is_device_address(launch->words[i]) ? add_allocation(launch, launch->words[i]) : SUCCESS;
    if (!status) continue;
    free(launch->allocations);
    free(launch);
    return status;
  }
  module->references++;
  *work = &launch->work;
  return SUCCESS;
}
