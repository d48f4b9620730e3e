// Lanes that part at a branch meet again at its immediate post-dominator: the first instruction
// that lies on every path from the branch to the exit.
#include <stdlib.h>
#include <string.h>

#include "program.h"

static int size_of(const uint64_t *set, int words) {
  int size = 0;
  for (int w = 0; w < words; w++) size += __builtin_popcountll(set[w]);
  return size;
}

void find_reconvergence_points(struct kernel *kernel) {
  int exit = kernel->length, words = exit / 64 + 1;
  // The post-dominators of each instruction, as bits. They start full and shrink.
  uint64_t(*sets)[words] = sim_allocate((exit + 1) * sizeof *sets);
  memset(sets, 0xff, exit * sizeof *sets);
  sets[exit][exit / 64] = 1ull << exit % 64;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = exit - 1; i >= 0; i--) {
      const struct instruction *in = &kernel->code[i];
      int taken = in->opcode == BRA ? in->target : i + 1, skipped = in->guard ? i + 1 : taken;
      for (int w = 0; w < words; w++) {
        uint64_t bits = (sets[taken][w] & sets[skipped][w]) | (w == i / 64 ? 1ull << i % 64 : 0);
        changed |= bits != sets[i][w];
        sets[i][w] = bits;
      }
    }
  }
  for (int i = 0; i < exit; i++) {
    if (kernel->code[i].opcode != BRA) continue;
    // Post-dominators form a chain, so the nearest has all of the branch's but the branch itself.
    int size = size_of(sets[i], words) - 1, j = 0;
    while (j < exit && !(sets[i][j / 64] >> j % 64 & 1 && size_of(sets[j], words) == size)) j++;
    kernel->code[i].reconvergence = j;
  }
  free(sets);
}
