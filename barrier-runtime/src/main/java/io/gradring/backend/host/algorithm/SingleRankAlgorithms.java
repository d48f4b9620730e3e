package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.signature.CallSignature;
import org.jspecify.annotations.Nullable;

/** A group of one, whose values are their own reduction. */
final class SingleRankAlgorithms implements CollectiveAlgorithms {
  @Override
  public void allReduce(CallSignature call, @Nullable Object array, long values) {}

  @Override
  public void broadcast(CallSignature call, @Nullable Object array, long values) {}

  @Override
  public void reduce(CallSignature call, long values) {}

  @Override
  public void allGather(CallSignature call, long whole) {}

  @Override
  public void reduceScatter(CallSignature call, long whole, long part) {
    RawMemory.copy(whole, part, call.bytes());
  }

  @Override
  public void allToAll(CallSignature call, long send, long receive) {
    RawMemory.copy(send, receive, call.bytes());
  }
}
