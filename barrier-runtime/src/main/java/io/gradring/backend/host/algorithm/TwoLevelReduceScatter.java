package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.bridge.RawMemory;
import io.gradring.signature.CallSignature;
import io.gradring.transport.collective.DomainLayout;
import io.gradring.transport.collective.Hierarchy;
import org.jspecify.annotations.Nullable;

/**
 * Reduce-scatter between domains. Each domain folds its inputs onto its leader, the leaders
 * reduce-scatter a block for each domain, and each deals its block out.
 */
final class TwoLevelReduceScatter {
  private final Hierarchy hierarchy;
  private final DomainLayout layout;
  private final CollectiveBuffers buffers;
  private final Reduction reduction;
  private final @Nullable SharedMemoryCollectives local;
  private final RecursiveHalving halving;
  private final Shares shares = new Shares();

  TwoLevelReduceScatter(
      Hierarchy hierarchy,
      CollectiveBuffers buffers,
      @Nullable SharedMemoryCollectives local,
      RecursiveHalving halving) {
    this.hierarchy = hierarchy;
    this.layout = hierarchy.layout();
    this.buffers = buffers;
    this.reduction = buffers.reduction;
    this.local = local;
    this.halving = halving;
  }

  void run(CallSignature call, long whole, long part) {
    long partBytes = call.bytes();
    reduction.begin(call.type(), call.op(), layout.ranks());
    if (layout.isFlat()) {
      halving.reduceScatter(whole, true, shares.exactly(partBytes, layout.ranks()), part);
      return;
    }
    long window = buffers.thresholds.window(reduction.widening() * layout.ranks());
    for (long done = 0; done < partBytes; done += window) {
      long bytes = Math.min(window, partBytes - done);
      boolean usable = bytes == partBytes && layout.isInRankOrder();
      reduceWindow(
          usable ? whole : stageByPosition(whole + done, partBytes, bytes), part + done, bytes);
    }
  }

  private long stageByPosition(long first, long partBytes, long bytes) {
    long staging = buffers.staging.atLeast(layout.ranks() * bytes);
    for (int position = 0; position < layout.ranks(); position++) {
      RawMemory.copy(
          first + layout.rankAt(position) * partBytes, staging + position * bytes, bytes);
    }
    return staging;
  }

  private void reduceWindow(long whole, long part, long partBytes) {
    long bytes = layout.ranks() * partBytes;
    long partialBytes = bytes * reduction.widening();
    long partials =
        hierarchy.isLeader()
            ? buffers.carried.atLeast(partialBytes + layout.largest() * partBytes)
            : 0;
    long results = partials + partialBytes;
    Fold fold = reduction.fold(true, false);
    if (local == null) {
      fold.source(whole).target(partials).run(bytes);
    } else {
      local.reduceScatter(whole, shares.allTo(0, bytes), partials);
    }
    if (hierarchy.isLeader()) {
      halving.reduceScatter(partials, false, shares.byDomain(partBytes, layout), results);
    }
    hierarchy.local().scatter(results, part, partBytes);
  }
}
