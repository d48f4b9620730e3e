package io.gradring.backend.host.algorithm;

import io.gradring.signature.CallSignature;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/** The collectives for one layout of ranks, within a call that has begun. */
public interface CollectiveAlgorithms {
  static CollectiveAlgorithms of(Hierarchy hierarchy, CollectiveBuffers buffers) {
    if (hierarchy.layout().domains() > 1) {
      return new MultiHostAlgorithms(hierarchy, buffers);
    }
    SharedSlots slots = hierarchy.local().slots();
    return slots == null ? new SingleRankAlgorithms() : new SingleHostAlgorithms(slots, buffers);
  }

  void allReduce(CallSignature call, @Nullable Object array, long values);

  void broadcast(CallSignature call, @Nullable Object array, long values);

  void reduce(CallSignature call, long values);

  /** This rank's part is already in its place. */
  void allGather(CallSignature call, long whole);

  void reduceScatter(CallSignature call, long whole, long part);

  void allToAll(CallSignature call, long send, long receive);
}
