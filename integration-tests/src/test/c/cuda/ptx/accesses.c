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
  return r && address - r->address < r->bytes && bytes <= r->bytes - (address - r->address);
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

// With constant sizes the compiler needs no call.
static void copy(void *to, const void *from, size_t bytes) {
  if (bytes == 8) {
    memcpy(to, from, 8);
  } else if (bytes == 4) {
    memcpy(to, from, 4);
  } else {
    memcpy(to, from, bytes);
  }
}

static void transfer(const struct instruction *in, lanes *registers, int lane, char *memory) {
  size_t bytes = in->type.bits / 8;
  for (int i = 0; i < (in->opcode == ST ? in->source_count : in->destination_count); i++) {
    uint64_t value = 0;
    if (in->opcode == ST) {
      copy(memory + i * bytes, &registers[in->sources[i]][lane], bytes);
      continue;
    }
    copy(&value, memory + i * bytes, bytes);
    if (in->opcode == ATOM) {
      uint64_t sum = add_values(in->type, value, registers[in->sources[0]][lane]);
      copy(memory, &sum, bytes);
    }
    registers[in->destinations[i]][lane] = extend(value, in->type);
  }
}

struct sectors {
  uint64_t items[WARP_SIZE];
  int count;
};

static bool add_sector(struct sectors *seen, uint64_t sector) {
  for (int i = seen->count - 1; i >= 0; i--) {
    if (seen->items[i] == sector) return false;
  }
  seen->items[seen->count++] = sector;
  return true;
}

void access_memory(struct ptx_launch *launch, struct warp *warp, uint32_t mask) {
  const struct instruction *in = launch->current;
  size_t bytes = in->type.bits / 8 * (in->has.v4_ ? 4 : in->has.v2_ ? 2 : 1);
  struct region *r = NULL;
  struct sectors seen;
  seen.count = 0;
  // The order of lanes shows in what their atomics return.
  int permutation = in->opcode == LD ? 0 : random_below(launch, WARP_SIZE);
  for (int i = 0; i < WARP_SIZE; i++) {
    int lane = i ^ permutation, thread = warp->first_thread + lane;
    if (!(mask >> lane & 1)) continue;
    uint64_t address = warp->registers[in->base][lane] + in->offset;
    if (!holds(r, address, bytes) || address & (bytes - 1)) {
      r = nearest_region(launch, address);
      const char *fault = fault_of(in, r, address, bytes);
      if (fault) {
        stop_at(launch, fault, r, address, bytes, thread);
        return;
      }
    }
    size_t offset = address - r->address;
    if (r->space == GLOBAL || r->space == SHARED) note_access(launch, r, offset, bytes, thread);
    if (in->opcode == LD && !r->name)
      r->sectors_loaded += add_sector(&seen, address / SECTOR_BYTES);
    if (r->space == LOCAL) offset += thread * r->bytes;
    transfer(in, warp->registers, lane, r->backing + offset);
  }
}
