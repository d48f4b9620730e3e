package io.gradring.backend.host.algorithm;

import io.gradring.signature.CallSignature;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/**
 * A group that needs sockets. Each collective has two levels, so that its bytes cross between two
 * hosts once however many ranks they have.
 */
final class MultiHostAlgorithms implements CollectiveAlgorithms {
  private final TwoLevelReduce reduce;
  private final TwoLevelReduceScatter reduceScatter;
  private final TwoLevelBroadcast broadcast;
  private final TwoLevelAllGather allGather;
  private final TwoLevelAllToAll allToAll;

  MultiHostAlgorithms(Hierarchy hierarchy, CollectiveBuffers buffers) {
    SharedSlots slots = hierarchy.local().slots();
    SharedMemoryCollectives local =
        slots == null ? null : new SharedMemoryCollectives(slots, buffers);
    PipelinedRing ring = new PipelinedRing(hierarchy.counterparts(), buffers);
    KnomialTree tree =
        new KnomialTree(
            hierarchy.exchange(), hierarchy.radix(), buffers.reduction, buffers.incoming);
    RecursiveHalving halving =
        new RecursiveHalving(
            hierarchy.exchange(),
            hierarchy.radix(),
            buffers.reduction,
            buffers.incoming,
            buffers.thresholds.window(hierarchy.layout().domains()));
    this.reduce = new TwoLevelReduce(hierarchy, buffers, local, ring, tree, halving);
    this.reduceScatter = new TwoLevelReduceScatter(hierarchy, buffers, local, halving);
    this.broadcast = new TwoLevelBroadcast(hierarchy, buffers, local, tree);
    this.allGather = new TwoLevelAllGather(hierarchy, buffers, local, ring);
    this.allToAll = new TwoLevelAllToAll(hierarchy, buffers);
  }

  @Override
  public void allReduce(CallSignature call, @Nullable Object array, long values) {
    reduce.toAll(call, array, values);
  }

  @Override
  public void reduce(CallSignature call, long values) {
    reduce.toRoot(call, values);
  }

  @Override
  public void broadcast(CallSignature call, @Nullable Object array, long values) {
    broadcast.run(call, array, values);
  }

  @Override
  public void allGather(CallSignature call, long whole) {
    allGather.run(whole, call.bytes());
  }

  @Override
  public void reduceScatter(CallSignature call, long whole, long part) {
    reduceScatter.run(call, whole, part);
  }

  @Override
  public void allToAll(CallSignature call, long send, long receive) {
    allToAll.run(send, receive, call.bytes());
  }
}
