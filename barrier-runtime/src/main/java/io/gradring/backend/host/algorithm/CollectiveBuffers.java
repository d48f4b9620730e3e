package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.backend.host.loops.ScratchBuffer;
import io.gradring.bridge.RawMemory;

/**
 * The scratch memory of a rank's collectives. Calls come one at a time, so all its groups share it.
 */
public final class CollectiveBuffers implements AutoCloseable {
  final AlgorithmThresholds thresholds;
  final Fold fold;
  final Reduction reduction;

  /** Holds bytes that have come in and wait to be folded. */
  final ScratchBuffer incoming = new ScratchBuffer();

  /** Holds a piece that cannot be worked on where it is. */
  final ScratchBuffer staging = new ScratchBuffer();

  /** Holds what a rank carries on behalf of its domain. */
  final ScratchBuffer carried = new ScratchBuffer();

  public CollectiveBuffers(AlgorithmThresholds thresholds, CpuLoops loops, int ranks) {
    this.thresholds = thresholds;
    this.fold = new Fold(loops, ranks);
    this.reduction = new Reduction(fold);
  }

  /** Copies a piece of an array to the staging buffer, and returns its address. */
  long stage(Object array, long offset, long bytes) {
    long address = staging.atLeast(bytes);
    RawMemory.copy(array, offset, null, address, bytes);
    return address;
  }

  @Override
  public void close() {
    fold.close();
    incoming.close();
    staging.close();
    carried.close();
  }
}
