// Finds conflicting accesses of which neither happens before the other, whatever order they ran in.
//
// One access happens before another if the same thread makes both, if a barrier of their block lies
// between them, or if this chain links them: first access, membar, atomic on a counter, a later
// atomic on that counter, membar, second access. Each step but the one between the atomics must
// itself stay within a thread or cross a barrier.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "interpreter.h"

#define HUGE_PAGE (2ul << 20)

// Time is a block's count of barriers and fences. It starts at 1, so 0 means "never".
struct access {
  uint32_t time;
  uint32_t thread;  // numbered across the grid
};

// The latest accesses to a location. Two reads are kept, since one may be by the next writer.
struct history {
  struct access write, atomic, read, concurrent_read;
};

struct moment {
  uint32_t thread, time, last_barrier;
};

// An atomic that follows a fence.
struct release {
  uint64_t address;
  struct moment fence;
};

// An atomic that sees the releases so far on its address.
struct observation {
  uint64_t address;
  struct access access;
  int releases;
  bool acquired_by_block;  // a fence and then a barrier have followed it
};

struct ordering {
  uint32_t time, last_barrier;
  struct moment fences[THREADS_PER_BLOCK];  // the latest of each thread
  struct release *releases;
  struct observation *observations;  // of the current block
  int release_count, observation_count;
  int first_release[LARGEST_GRID];  // a block's releases are consecutive
};

static uint32_t block_of(uint32_t thread) { return thread / THREADS_PER_BLOCK; }

static inline bool precedes(struct access access, struct moment moment) {
  return block_of(access.thread) == block_of(moment.thread) &&
         access.time < (access.thread == moment.thread ? moment.time : moment.last_barrier);
}

static struct moment now(const struct ptx_launch *launch, int thread) {
  return (struct moment){launch->block * THREADS_PER_BLOCK + thread, launch->ordering->time + 1,
                         launch->ordering->last_barrier};
}

void start_block_ordering(struct ptx_launch *launch) {
  if (!launch->ordering) launch->ordering = sim_allocate(sizeof *launch->ordering);
  struct ordering *o = launch->ordering;
  o->time = o->last_barrier = 1;
  o->observation_count = 0;
  o->first_release[launch->block] = o->release_count;
  memset(o->fences, 0, sizeof o->fences);
  for (int i = 0; i < launch->program->variable_count; i++) {
    struct region *r = &launch->variables[i];
    if (r->space != SHARED || !r->histories) continue;
    memset(r->histories, 0, (r->bytes >> r->granularity) * sizeof *r->histories);
  }
}

void free_ordering(struct ordering *ordering) {
  free(ordering->releases);
  free(ordering->observations);
  free(ordering);
}

void note_barrier(struct ptx_launch *launch) {
  struct ordering *o = launch->ordering;
  bool any_fence = o->time > o->last_barrier;
  for (int i = 0; any_fence && i < o->observation_count; i++) {
    struct observation *seen = &o->observations[i];
    for (int thread = 0; thread < THREADS_PER_BLOCK && !seen->acquired_by_block; thread++) {
      seen->acquired_by_block = precedes(seen->access, o->fences[thread]);
    }
  }
  o->last_barrier = ++o->time;
}

void note_fence(struct ptx_launch *launch, int thread) {
  launch->ordering->fences[thread] = now(launch, thread);
  launch->ordering->time++;
}

static bool has_acquired(const struct ordering *o, int release, int thread) {
  for (int i = 0; i < o->observation_count; i++) {
    const struct observation *seen = &o->observations[i];
    if (seen->address == o->releases[release].address && release < seen->releases &&
        (seen->acquired_by_block || precedes(seen->access, o->fences[thread]))) {
      return true;
    }
  }
  return false;
}

static bool is_published(const struct ordering *o, struct access access, int thread) {
  uint32_t block = block_of(access.thread);
  for (int i = o->first_release[block];
       i < o->release_count && block_of(o->releases[i].fence.thread) == block; i++) {
    if (precedes(access, o->releases[i].fence) && has_acquired(o, i, thread)) return true;
  }
  return false;
}

static void note_global_atomic(struct ordering *o, uint64_t address, struct access atomic) {
  int latest = o->release_count - 1;
  while (latest >= 0 && o->releases[latest].address != address) latest--;
  if (latest >= 0) {
    *APPEND(o->observations, o->observation_count) =
        (struct observation){address, atomic, o->release_count, false};
  }
  struct moment fence = o->fences[atomic.thread % THREADS_PER_BLOCK];
  if (fence.time) *APPEND(o->releases, o->release_count) = (struct release){address, fence};
}

// Without huge pages, faults on a large allocation's histories take much of a launch's time.
static struct history *allocate_histories(size_t count) {
  size_t bytes = count * sizeof(struct history);
  char *memory = sim_allocate(bytes);
  size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
  if (bytes >= skipped + HUGE_PAGE) madvise(memory + skipped, bytes - skipped, MADV_HUGEPAGE);
  return (struct history *)memory;
}

static void refine(struct region *r, int granularity) {
  size_t count = r->bytes >> granularity;
  struct history *finer = allocate_histories(count);
  for (size_t i = 0; r->histories && i < count; i++) {
    size_t coarse = i >> (r->granularity - granularity);
    if (coarse < r->bytes >> r->granularity) finer[i] = r->histories[coarse];
  }
  free(r->histories);
  r->histories = finer;
  r->granularity = granularity;
}

static __attribute__((cold)) void check_other_thread(struct ptx_launch *launch,
                                                     const struct region *r, size_t offset,
                                                     int thread, struct access earlier,
                                                     const char *verb) {
  if (is_published(launch->ordering, earlier, thread)) return;
  report(launch, r->space == SHARED ? "shared memory race" : "global memory race",
         "thread %d of block %d %s offset %zu of %s, which thread %d of block %d %s", thread,
         launch->block, launch->current->opcode == LD ? "reads" : "writes", offset,
         r->name ? r->name : "an allocation", earlier.thread % THREADS_PER_BLOCK,
         block_of(earlier.thread), verb);
}

static inline bool is_concurrent(struct access access, struct moment moment) {
  return access.time && !precedes(access, moment);
}

static void note_access(struct ptx_launch *launch, struct region *r, size_t offset, size_t bytes,
                        int thread) {
  enum opcode opcode = launch->current->opcode;
  struct moment moment = now(launch, thread);
  struct access access = {launch->ordering->time, moment.thread};
  struct history *h = &r->histories[offset >> r->granularity];
  if (opcode == ATOM && r->space == GLOBAL) {
    note_global_atomic(launch->ordering, r->address + offset, access);
  }
  for (struct history *end = h + (bytes >> r->granularity); h < end; h++) {
    if (r->space == SHARED && opcode != ST && !h->write.time) {
      report(launch, "unset shared memory", "thread %d of block %d reads offset %zu of %s", thread,
             launch->block, offset, r->name);
    }
    if (is_concurrent(h->write, moment)) {
      check_other_thread(launch, r, offset, thread, h->write, "wrote");
    }
    if (opcode != ATOM && is_concurrent(h->atomic, moment)) {
      check_other_thread(launch, r, offset, thread, h->atomic, "added to");
    }
    if (opcode == LD) {
      // A read by an earlier block is the one to keep, as no later barrier can order it.
      bool keep =
          h->concurrent_read.time && block_of(h->concurrent_read.thread) != block_of(moment.thread);
      if (!keep && is_concurrent(h->read, moment)) h->concurrent_read = h->read;
      h->read = access;
      continue;
    }
    if (is_concurrent(h->read, moment)) {
      check_other_thread(launch, r, offset, thread, h->read, "read");
    }
    if (is_concurrent(h->concurrent_read, moment)) {
      check_other_thread(launch, r, offset, thread, h->concurrent_read, "read");
    }
    *(opcode == ATOM ? &h->atomic : &h->write) = access;
  }
}

void note_accesses(struct ptx_launch *launch, struct region *r, const struct accesses *accesses,
                   size_t bytes) {
  int granularity = __builtin_ctzl(bytes);
  if (!r->histories || granularity < r->granularity) refine(r, granularity);
  for (int i = 0; i < accesses->count; i++) {
    note_access(launch, r, accesses->offsets[i], bytes, accesses->threads[i]);
  }
}
