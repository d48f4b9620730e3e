package io.gradring.backend.nccl;

import io.gradring.transport.mesh.GroupTopology;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Tells a rank how far the others in its JVM have come. It launches a collective only once they are
 * all at it: a sibling that allocated first could wait for that kernel, which waits for the
 * sibling.
 */
final class JvmLaunchBarrier {
  /** The barriers of the communicators that are starting, by NCCL's unique id. */
  private static final Map<ByteBuffer, AtomicLongArray> STARTING = new ConcurrentHashMap<>();

  private final int rank;
  private final int[] siblings;
  private final AtomicLongArray reached;

  private JvmLaunchBarrier(GroupTopology group, AtomicLongArray reached) {
    this.rank = group.rank();
    this.siblings = group.membersInProcess();
    this.reached = reached;
  }

  /** {@code start} must return only once every rank has begun it. */
  static JvmLaunchBarrier meetDuring(Runnable start, byte[] id, GroupTopology group) {
    ByteBuffer key = ByteBuffer.wrap(id);
    AtomicLongArray reached =
        STARTING.computeIfAbsent(key, first -> new AtomicLongArray(group.size()));
    try {
      start.run();
      return new JvmLaunchBarrier(group, reached);
    } finally {
      STARTING.remove(key);
    }
  }

  /** Says that this rank is at the call, and returns whether all its siblings are. */
  boolean reach(long sequence) {
    reached.setRelease(rank, sequence);
    for (int sibling : siblings) {
      if (reached.getAcquire(sibling) < sequence) {
        return false;
      }
    }
    return true;
  }
}
