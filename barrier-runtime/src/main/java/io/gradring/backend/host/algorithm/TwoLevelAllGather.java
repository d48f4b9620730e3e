package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.collective.BruckAllGather;
import io.gradring.transport.collective.DomainLayout;
import io.gradring.transport.collective.Hierarchy;
import org.jspecify.annotations.Nullable;

/**
 * Allgather between domains. Each leader collects its domain's parts, the leaders gather those
 * blocks, and the other ranks copy the whole from theirs.
 */
final class TwoLevelAllGather {
  private final Hierarchy hierarchy;
  private final DomainLayout layout;
  private final CollectiveBuffers buffers;
  private final @Nullable SharedMemoryCollectives local;
  private final PipelinedRing ring;
  private final Shares shares = new Shares();

  TwoLevelAllGather(
      Hierarchy hierarchy,
      CollectiveBuffers buffers,
      @Nullable SharedMemoryCollectives local,
      PipelinedRing ring) {
    this.hierarchy = hierarchy;
    this.layout = hierarchy.layout();
    this.buffers = buffers;
    this.local = local;
    this.ring = ring;
  }

  /** This rank's part is already in its place. */
  void run(long whole, long partBytes) {
    long own = whole + hierarchy.group().rank() * partBytes;
    if (layout.isInRankOrder()) {
      gatherByPosition(own, whole, partBytes);
      return;
    }
    long window = buffers.thresholds.window(layout.ranks());
    for (long done = 0; done < partBytes; done += window) {
      long bytes = Math.min(window, partBytes - done);
      long staging = buffers.staging.atLeast(layout.ranks() * bytes);
      gatherByPosition(own + done, staging, bytes);
      for (int position = 0; position < layout.ranks(); position++) {
        RawMemory.copy(
            staging + position * bytes, whole + layout.rankAt(position) * partBytes + done, bytes);
      }
    }
  }

  private void gatherByPosition(long own, long whole, long partBytes) {
    int domain = hierarchy.domain();
    long bytes = layout.ranks() * partBytes;
    long block = whole + layout.firstPosition(domain) * partBytes;
    hierarchy.local().gather(0, own, block, shares.exactly(partBytes, layout.size(domain)));
    shares.byDomain(partBytes, layout);
    if (hierarchy.isLeader() && bytes > buffers.thresholds.ringAbove(hierarchy)) {
      ring.allGather(whole, shares);
    } else if (hierarchy.isLeader()) {
      BruckAllGather.run(hierarchy.exchange(), hierarchy.radix(), whole, shares);
    }
    if (local != null) {
      local.allGather(null, whole, shares.allTo(0, bytes));
    }
  }
}
