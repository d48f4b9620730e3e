package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.core.Kernels;
import org.jspecify.annotations.Nullable;

/** Checkpoints a sharded position as a whole, so that any number of workers can go on from it. */
final class Bookmark {
  private static final int USUAL_INTERVAL = 10;

  private final Shards shards;
  private final Journal journal;
  private final @Nullable Tensor whole;

  Bookmark(Shards shards, Journal journal) {
    this.shards = shards;
    this.journal = journal;
    this.whole = journal.effort().folder() == null ? null : shards.whole();
  }

  /** Returns the iterations that are done, and if there are any, sets x. */
  int resume(Tensor x) {
    if (whole == null) {
      return (int) journal.resume(nothing -> {});
    }
    int done = (int) journal.resume(state -> state.shared("position", shards.unpadded(whole)));
    if (done > 0) {
      Kernels.of(shards.communicator()).copy(shards.mine(whole), x);
    }
    return done;
  }

  void keep(int iteration, Tensor x) {
    if (whole != null && journal.savesAt(iteration, USUAL_INTERVAL)) {
      shards.communicator().allGather(x, whole);
      journal.save(iteration);
    }
  }
}
