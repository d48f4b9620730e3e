package io.gradring.backend.host.algorithm;

import io.gradring.signature.CallSignature;
import io.gradring.transport.Group;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/** The collectives for one layout of ranks, within a call that has begun. */
public interface CollectiveAlgorithms {
  static CollectiveAlgorithms of(Group group, CollectiveBuffers buffers) {
    if (!group.topology().isInOneDomain()) {
      return new MultiHostAlgorithms(group, buffers);
    }
    SharedSlots slots = group.agreement().slots();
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
