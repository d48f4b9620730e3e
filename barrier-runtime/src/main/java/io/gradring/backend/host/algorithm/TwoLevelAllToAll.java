package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.collective.DomainLayout;
import io.gradring.transport.collective.Exchange;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.collective.Radix;

/** Alltoall between domains. Leaders relay short parts, and long ones go from rank to rank. */
final class TwoLevelAllToAll {
  private final Hierarchy hierarchy;
  private final DomainLayout layout;
  private final CollectiveBuffers buffers;
  private final Exchange allRanks;
  private final BruckAllToAll leaders;
  private final Shares rows = new Shares();

  TwoLevelAllToAll(Hierarchy hierarchy, CollectiveBuffers buffers) {
    this.hierarchy = hierarchy;
    this.layout = hierarchy.layout();
    this.buffers = buffers;
    this.allRanks = new Exchange(hierarchy.group());
    this.leaders =
        new BruckAllToAll(hierarchy.exchange(), hierarchy.radix(), layout, buffers.incoming);
  }

  void run(long send, long receive, long partBytes) {
    int ranks = layout.ranks();
    boolean few = layout.isFlat() && ranks <= Radix.MAX_BETWEEN_HOSTS;
    if (few || partBytes > buffers.thresholds.relayedPartsUpTo(ranks)) {
      int peersAtOnce = hierarchy.isOverNetwork() ? Radix.MAX_BETWEEN_HOSTS - 1 : 1;
      PairwiseAllToAll.run(allRanks, peersAtOnce, send, receive, partBytes);
      return;
    }
    // A leader holds its domain's rows, and three times as much for the steps.
    long window = Math.max(1, buffers.thresholds.piece(ranks) / (4 * leaders.maxParts()));
    for (long done = 0; done < partBytes; done += window) {
      long bytes = Math.min(window, partBytes - done);
      long row = buffers.staging.atLeast(ranks * bytes);
      for (int rank = 0; rank < ranks; rank++) {
        RawMemory.copy(send + rank * partBytes + done, row + rank * bytes, bytes);
      }
      relay(row, bytes);
      for (int rank = 0; rank < ranks; rank++) {
        RawMemory.copy(row + rank * bytes, receive + rank * partBytes + done, bytes);
      }
    }
  }

  /** Replaces this rank's row of parts to send with those that it receives. */
  private void relay(long row, long partBytes) {
    long rowBytes = layout.ranks() * partBytes;
    rows.exactly(rowBytes, layout.size(hierarchy.domain()));
    long all = hierarchy.isLeader() ? buffers.carried.atLeast(rows.total()) : 0;
    hierarchy.local().gather(0, row, all, rows);
    if (hierarchy.isLeader()) {
      leaders.run(all, partBytes);
    }
    hierarchy.local().scatter(all, row, rowBytes);
  }
}
