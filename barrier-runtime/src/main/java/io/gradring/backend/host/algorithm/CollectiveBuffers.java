package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.ScratchBuffer;

/**
 * The scratch memory of a rank's collectives. Calls come one at a time, so all its groups share it.
 */
public final class CollectiveBuffers implements AutoCloseable {
  final AlgorithmThresholds thresholds;
  final Fold fold;

  /** For bytes that come in and wait to be folded. */
  final ScratchBuffer incoming = new ScratchBuffer();

  /** For a piece that cannot be worked on where it is. */
  final ScratchBuffer staging = new ScratchBuffer();

  public CollectiveBuffers(AlgorithmThresholds thresholds, CpuLoops loops, int ranks) {
    this.thresholds = thresholds;
    this.fold = new Fold(loops, ranks);
  }

  @Override
  public void close() {
    fold.close();
    incoming.close();
    staging.close();
  }
}
