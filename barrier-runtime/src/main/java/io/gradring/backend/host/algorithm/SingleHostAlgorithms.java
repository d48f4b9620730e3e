package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.signature.CallSignature;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/** A group whose ranks all share memory. */
final class SingleHostAlgorithms implements CollectiveAlgorithms {
  private final SharedMemoryCollectives local;
  private final Fold fold;
  private final int size;
  private final Shares shares = new Shares();

  SingleHostAlgorithms(SharedSlots slots, CollectiveBuffers buffers) {
    this.local = new SharedMemoryCollectives(slots, buffers);
    this.fold = buffers.fold;
    this.size = slots.size();
  }

  @Override
  public void allReduce(CallSignature call, @Nullable Object array, long values) {
    fold.using(call.type(), call.op(), size);
    local.allReduce(array, values, call.bytes());
  }

  @Override
  public void broadcast(CallSignature call, @Nullable Object array, long values) {
    local.allGather(array, values, shares.allTo(call.root(), call.bytes()));
  }

  @Override
  public void reduce(CallSignature call, long values) {
    fold.using(call.type(), call.op(), size);
    local.reduceScatter(values, shares.allTo(call.root(), call.bytes()), values);
  }

  @Override
  public void allGather(CallSignature call, long whole) {
    local.allGather(null, whole, shares.exactly(call.bytes(), size));
  }

  @Override
  public void reduceScatter(CallSignature call, long whole, long part) {
    fold.using(call.type(), call.op(), size);
    local.reduceScatter(whole, shares.exactly(call.bytes(), size), part);
  }

  @Override
  public void allToAll(CallSignature call, long send, long receive) {
    local.allToAll(send, receive, shares.exactly(call.bytes(), size));
  }
}
