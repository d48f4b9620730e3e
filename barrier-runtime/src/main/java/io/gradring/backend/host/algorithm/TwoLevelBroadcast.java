package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.signature.CallSignature;
import io.gradring.transport.collective.BruckAllGather;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.collective.PipelinedBroadcast;
import org.jspecify.annotations.Nullable;

/**
 * Broadcast between domains, piece by piece. Only leaders cross, so the sockets are the same few
 * whichever rank is the root.
 */
final class TwoLevelBroadcast {
  private final Hierarchy hierarchy;
  private final CollectiveBuffers buffers;
  private final @Nullable SharedMemoryCollectives local;
  private final KnomialTree tree;
  private final PipelinedBroadcast pipeline;
  private final Shares shares = new Shares();

  TwoLevelBroadcast(
      Hierarchy hierarchy,
      CollectiveBuffers buffers,
      @Nullable SharedMemoryCollectives local,
      KnomialTree tree) {
    this.hierarchy = hierarchy;
    this.buffers = buffers;
    this.local = local;
    this.tree = tree;
    this.pipeline = new PipelinedBroadcast(hierarchy.counterparts());
  }

  void run(CallSignature call, @Nullable Object array, long values) {
    int rootDomain = hierarchy.layout().domainOf(call.root());
    int source = hierarchy.domain() == rootDomain ? hierarchy.layout().placeOf(call.root()) : 0;
    long piece = buffers.thresholds.piece(hierarchy);
    for (long done = 0; done < call.bytes(); done += piece) {
      long bytes = Math.min(piece, call.bytes() - done);
      long at = array == null ? values + done : buffers.stage(array, values + done, bytes);
      if (local != null && source != 0) {
        local.allGather(null, at, shares.allTo(source, bytes));
      }
      if (hierarchy.isLeader()) {
        amongLeaders(rootDomain, at, bytes);
      }
      if (local != null && source == 0) {
        local.allGather(null, at, shares.allTo(0, bytes));
      }
      if (array != null) {
        RawMemory.copy(null, at, array, values + done, bytes);
      }
    }
  }

  private void amongLeaders(int root, long values, long bytes) {
    if (bytes <= buffers.thresholds.treeUpTo(hierarchy)) {
      pipeline.tree(hierarchy.radix(), root, values, bytes);
    } else if (bytes > buffers.thresholds.ringAbove(hierarchy)) {
      pipeline.chain(root, values, bytes);
    } else {
      shares.even(bytes, hierarchy.layout().domains());
      tree.scatter(root, values, shares);
      BruckAllGather.runExcept(root, hierarchy.exchange(), hierarchy.radix(), values, shares);
    }
  }
}
