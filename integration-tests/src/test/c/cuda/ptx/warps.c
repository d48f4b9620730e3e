// Runs a block. Each warp issues an instruction for all its converged lanes at once, and the seed
// picks which warp runs, for how long, and which side of a branch goes first.
#include <string.h>

#include "interpreter.h"

#define LONGEST_TIME_SLICE 256

static void converge(struct ptx_launch *launch, struct warp *warp, int next) {
  warp->paths[0] = (struct path){next, launch->kernel->length, ALL_LANES};
  warp->depth = 1;
  warp->waiting = 0;
}

static uint64_t passing_guard(const struct instruction *in, const struct warp *warp) {
  if (!in->guard) return ALL_LANES;
  const uint64_t *predicate = warp->registers[in->guard];
  uint64_t mask = 0;
  for (int lane = 0; lane < WARP_SIZE; lane++) mask |= (uint64_t)(predicate[lane] & 1) << lane;
  return in->guard_negated ? ~mask & ALL_LANES : mask;
}

static void branch(struct ptx_launch *launch, struct warp *warp, uint64_t taken) {
  const struct instruction *in = launch->current;
  struct path *path = &warp->paths[warp->depth - 1];
  if (taken == path->mask) {
    path->next = in->target;
    return;
  }
  struct path sides[] = {{in->target, in->reconvergence, taken},
                         {path->next, in->reconvergence, path->mask & ~taken}};
  path->next = in->reconvergence;
  int first = random_below(launch, 2);
  warp->paths[warp->depth++] = sides[!first];
  warp->paths[warp->depth++] = sides[first];
}

static void report_absent(struct ptx_launch *launch, const struct warp *waiter, int absent_thread) {
  launch->current = &launch->kernel->code[waiter->waiting_at];
  report(launch, launch->current->opcode == BAR ? "divergent barrier" : "divergent shuffle",
         "thread %d of block %d waits for thread %d, which does not come",
         waiter->first_thread + __builtin_ctzll(waiter->waiting), launch->block, absent_thread);
  launch->stopped = true;
}

// Sets the lanes aside, so that the warp's other paths can catch up with them.
static void wait_here(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  int here = (int)(launch->current - launch->kernel->code);
  if (warp->waiting && warp->waiting_at != here) {
    report_absent(launch, warp, warp->first_thread + __builtin_ctzll(mask));
    return;
  }
  warp->waiting |= mask;
  warp->waiting_at = here;
  for (int i = 0; i < warp->depth; i++) warp->paths[i].mask &= ~mask;
}

// Gives the lanes that go on, or none while some that they name have yet to come.
static uint64_t meet(struct ptx_launch *launch, struct warp *warp, uint64_t mask, int names) {
  uint64_t members = 0;
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    if (mask >> lane & 1) members |= warp->registers[names][lane];
  }
  if (!(members & ~mask & ALL_LANES)) return mask;
  wait_here(launch, warp, mask);
  if (warp->waiting != ALL_LANES) return 0;
  converge(launch, warp, warp->waiting_at + 1);
  return ALL_LANES;
}

static void ballot(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  const struct instruction *in = launch->current;
  lanes *r = warp->registers;
  uint64_t votes = 0;
  mask = meet(launch, warp, mask, in->sources[1]);
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    votes |= (uint64_t)(r[in->sources[0]][lane] & 1) << lane & mask;
  }
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    if (mask >> lane & 1) r[in->destinations[0]][lane] = votes & r[in->sources[1]][lane];
  }
}

static void shuffle(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  const struct instruction *in = launch->current;
  lanes *r = warp->registers, values;
  mask = meet(launch, warp, mask, in->sources[3]);
  memcpy(values, r[in->sources[0]], sizeof values);
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    if (!(mask >> lane & 1)) continue;
    int b = r[in->sources[1]][lane] & 31, c = (int)r[in->sources[2]][lane], segment = c >> 8 & 31;
    int limit = (lane & segment) | (c & 31 & ~segment);
    int from = in->has.up_     ? lane - b
               : in->has.down_ ? lane + b
               : in->has.bfly_ ? lane ^ b
                               : (lane & segment) | (b & ~segment);
    bool in_range = in->has.up_ ? from >= limit : from <= limit;
    if (!in_range) from = lane;
    uint64_t named = r[in->sources[3]][lane];
    if (!(named >> lane & named >> from & 1)) {
      report(launch, "divergent shuffle", "the mask of thread %d of block %d omits it or lane %d",
             warp->first_thread + lane, launch->block, from);
    }
    r[in->destinations[0]][lane] = values[from];
    r[in->destinations[1]][lane] = in_range;
  }
}

// A wavefront's lanes never wait for each other. They see only those that run with them.
static void exchange_in_wavefront(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  const struct instruction *in = launch->current;
  lanes *r = warp->registers, values;
  memcpy(values, r[in->sources[0]], sizeof values);
  uint64_t votes = 0;
  for (int lane = 0; lane < WARP_SIZE; lane++) votes |= (values[lane] & 1) << lane & mask;
  for (int lane = 0; lane < WARP_SIZE; lane++) {
    if (!(mask >> lane & 1)) continue;
    int from = in->opcode == SHFL ? (int)(r[in->sources[1]][lane] % WARP_SIZE) : lane;
    if (!(mask >> from & 1)) {
      report(launch, "divergent shuffle", "thread %d of block %d reads lane %d, which is inactive",
             warp->first_thread + lane, launch->block, from);
    }
    r[in->destinations[0]][lane] = in->opcode == SHFL ? values[from] : votes;
  }
}

static void fence(struct ptx_launch *launch, struct warp *warp, uint64_t mask) {
  if (launch->current->has.cta_) return;  // Orders nothing between blocks.
  for (; mask; mask &= mask - 1) note_fence(launch, warp->first_thread + __builtin_ctzll(mask));
}

// Runs until the time slice ends or the warp has no path left.
static void run_warp(struct ptx_launch *launch, struct warp *warp, int time_slice) {
  while (warp->depth && time_slice && !launch->stopped) {
    struct path *path = &warp->paths[warp->depth - 1];
    if (!path->mask || path->next == path->end) {
      warp->depth--;
      continue;
    }
    time_slice--;
    const struct instruction *in = launch->current = &launch->kernel->code[path->next++];
    uint64_t mask = path->mask & passing_guard(in, warp);
    if (!mask) continue;
    switch (in->opcode) {
      case BRA:
        branch(launch, warp, mask);
        break;
      case BAR:
        wait_here(launch, warp, mask);
        break;
      case SHFL:
        (WARP_SIZE == 64 ? exchange_in_wavefront : shuffle)(launch, warp, mask);
        break;
      case VOTE:
        (WARP_SIZE == 64 ? exchange_in_wavefront : ballot)(launch, warp, mask);
        break;
      case MEMBAR:
        fence(launch, warp, mask);
        break;
      case LD:
      case ST:
      case ATOM:
        access_memory(launch, warp, mask);
        break;
      default:
        compute(in, warp->registers, mask);
    }
  }
}

// Once no warp can run, either all threads have ended or all must be at one barrier.
static bool pass_barrier(struct ptx_launch *launch) {
  struct warp *waiter = launch->warps, *end = waiter + WARPS;
  while (waiter < end && !waiter->waiting) waiter++;
  if (waiter == end) return false;
  int at = waiter->waiting_at;
  for (struct warp *warp = launch->kernel->code[at].opcode == BAR ? launch->warps : waiter;
       warp < end; warp++) {
    uint64_t absent = warp->waiting_at == at ? ~warp->waiting & ALL_LANES : ALL_LANES;
    if (!absent) continue;
    report_absent(launch, waiter, warp->first_thread + __builtin_ctzll(absent));
    return false;
  }
  note_barrier(launch);
  for (int w = 0; w < WARPS; w++) converge(launch, &launch->warps[w], at + 1);
  return true;
}

void run_block(struct ptx_launch *launch) {
  for (int w = 0; w < WARPS; w++) converge(launch, &launch->warps[w], 0);
  do {
    struct warp *runnable[WARPS];
    for (int w = 0; w < WARPS; w++) runnable[w] = &launch->warps[w];
    for (int count = WARPS; count;) {
      struct warp **pick = &runnable[random_below(launch, count)];
      run_warp(launch, *pick, 1 + random_below(launch, LONGEST_TIME_SLICE));
      if (launch->stopped) return;
      if (!(*pick)->depth) *pick = runnable[--count];
    }
  } while (pass_barrier(launch));
}
