// Loads, stores and atomics: their bounds, their alignment, and the sectors that they fetch.
#include <stdio.h>
#include <string.h>

#include "interpreter.h"

#define SECTOR_BYTES 32
#define POISON 0xff

// A launch sets up only the variables that it touches.
static struct region *variable_region(struct ptx_launch *launch, int index) {
  struct region *r = &launch->variables[index];
  if (r->backing) return r;
  const struct variable *v = &launch->program->variables[index];
  *r = (struct region){.name = v->name,
                       .space = v->space,
                       .address = variable_address(launch->program, index),
                       .bytes = v->bytes};
  if (v->space == SHARED || v->space == LOCAL) {
    size_t bytes = v->bytes * (v->space == LOCAL ? THREADS_PER_BLOCK : 1);
    r->backing = memset(sim_allocate(bytes), POISON, bytes);
  } else if (index == launch->kernel->parameter) {
    r->backing = (char *)launch->words;
  } else {
    r->backing = module_variable(launch->module, index);
  }
  return r->backing ? r : NULL;
}

static uint64_t distance(const struct region *r, uint64_t address) {
  if (address < r->address) return r->address - address;
  return address - r->address < r->bytes ? 0 : address - r->address - r->bytes + 1;
}

// The region that holds the address, or else the one that it most likely overran.
static struct region *nearest_region(struct ptx_launch *launch, uint64_t address) {
  uint64_t index = (address - VARIABLE_ADDRESSES) >> 32;
  if (index < (uint64_t)launch->program->variable_count) return variable_region(launch, index);
  if (!is_device_address(address)) return NULL;
  struct region *nearest = NULL;
  for (int i = 0; i < launch->allocation_count; i++) {
    struct region *r = &launch->allocations[i];
    if (!nearest || distance(r, address) < distance(nearest, address)) nearest = r;
  }
  return nearest;
}

static bool holds(const struct region *r, uint64_t address, size_t bytes) {
  return bytes <= r->bytes && address - r->address <= r->bytes - bytes;
}

static const char *fault_of(const struct instruction *in, const struct region *r, uint64_t address,
                            size_t bytes) {
  if (!r) return "invalid address";
  if (!holds(r, address, bytes)) return "overrun";
  if (address & (bytes - 1)) return "misaligned access";
  bool allowed = in->opcode == LD || r->space == GLOBAL || r->space == SHARED ||
                 (in->opcode == ST && r->space == LOCAL);
  return allowed && (!in->space || in->space == r->space) ? NULL : "wrong state space";
}

static void stop_at(struct ptx_launch *launch, const char *fault, const struct region *r,
                    uint64_t address, size_t bytes, int thread) {
  char place[200];
  if (r) {
    snprintf(place, sizeof place, "offset %ld of %.100s, which has %zu", address - r->address,
             r->name ? r->name : "an allocation", r->bytes);
  } else {
    snprintf(place, sizeof place, "%#lx", address);
  }
  report(launch, fault, "thread %d of block %d %s %zu bytes at %s", thread, launch->block,
         launch->current->opcode == LD ? "reads" : "writes", bytes, place);
  launch->stopped = true;
}

// Inlined for each width, so that the copies need no call.
static inline __attribute__((always_inline)) void transfer_elements(const struct instruction *in,
                                                                    struct warp *warp,
                                                                    const struct region *r,
                                                                    const struct accesses *accesses,
                                                                    size_t bytes) {
  bool store = in->opcode == ST, atomic = in->opcode == ATOM;
  struct type type = {in->type.kind, 8 * bytes};
  size_t bytes_per_thread = r->space == LOCAL ? r->bytes : 0;
  for (int e = 0; e < (store ? in->source_count : in->destination_count); e++) {
    uint64_t *reg = warp->registers[store ? in->sources[e] : in->destinations[e]];
    char *backing = r->backing + e * bytes;
    for (int i = 0; i < accesses->count; i++) {
      int thread = accesses->threads[i], lane = thread & (WARP_SIZE - 1);
      char *memory = backing + thread * bytes_per_thread + accesses->offsets[i];
      if (store) {
        memcpy(memory, &reg[lane], bytes);
        continue;
      }
      uint64_t value = 0;
      memcpy(&value, memory, bytes);
      if (atomic) {
        uint64_t sum = add_values(type, value, warp->registers[in->sources[0]][lane]);
        memcpy(memory, &sum, bytes);
      }
      reg[lane] = extend(value, type);
    }
  }
}

static void transfer(const struct instruction *in, struct warp *warp, const struct region *r,
                     const struct accesses *accesses) {
  if (in->type.bits == 8) transfer_elements(in, warp, r, accesses, 1);
  if (in->type.bits == 16) transfer_elements(in, warp, r, accesses, 2);
  if (in->type.bits == 32) transfer_elements(in, warp, r, accesses, 4);
  if (in->type.bits == 64) transfer_elements(in, warp, r, accesses, 8);
}

// An allocation starts at a sector's boundary, and an aligned access lies within one sector.
static int count_sectors(const struct accesses *accesses) {
  size_t seen[WARP_SIZE], highest = 0;
  int count = 0;
  for (int i = 0; i < accesses->count; i++) {
    size_t sector = accesses->offsets[i] / SECTOR_BYTES;
    int unmatched = sector > highest ? 0 : count;
    while (unmatched && seen[unmatched - 1] != sector) unmatched--;
    if (!unmatched) seen[count++] = sector;
    if (sector > highest) highest = sector;
  }
  return count;
}

void access_memory(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  const struct instruction *in = launch->current;
  const uint64_t *bases = warp->registers[in->base];
  size_t bytes = in->type.bits / 8 * (in->has.v4_ ? 4 : in->has.v2_ ? 2 : 1);
  // The order of lanes shows in what their atomics return.
  int permutation = in->opcode == LD ? 0 : random_below(launch, WARP_SIZE);
  // Each round takes the lanes that validly access the same region as the first lane left.
  while (mask) {
    int first = __builtin_ctzll(mask), count = 0;
    uint64_t address = bases[first] + in->offset;
    struct region *r = nearest_region(launch, address);
    const char *fault = fault_of(in, r, address, bytes);
    if (fault) {
      stop_at(launch, fault, r, address, bytes, warp->first_thread + first);
      return;
    }
    struct accesses accesses;
    for (int i = 0; i < WARP_SIZE; i++) {
      int lane = i ^ permutation;
      address = bases[lane] + in->offset;
      if (!(mask >> lane & 1) || !holds(r, address, bytes) || address & (bytes - 1)) continue;
      mask &= ~(1ull << lane);
      accesses.threads[count] = warp->first_thread + lane;
      accesses.offsets[count++] = address - r->address;
    }
    accesses.count = count;
    if (r->space == GLOBAL || r->space == SHARED) note_accesses(launch, r, &accesses, bytes);
    if (in->opcode == LD && !r->name) r->sectors_loaded += count_sectors(&accesses);
    if (in->opcode != LD && !r->name) launch->block_has_work = true;
    transfer(in, warp, r, &accesses);
  }
}
