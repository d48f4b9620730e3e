package io.gradring.transport.collective;

import java.util.Arrays;

/** Broadcast over sockets. A rank passes bytes on as they come. */
public final class PipelinedBroadcast {
  private static final int MAX_CHILDREN = 2 * Integer.SIZE;

  private final PeerStreams peers;
  private final int[] children = new int[MAX_CHILDREN];
  private final long[] sent = new long[MAX_CHILDREN];

  public PipelinedBroadcast(PeerStreams peers) {
    this.peers = peers;
  }

  /** A k-nomial tree. The children with the most below them come first. */
  public void tree(Radix radix, int root, long values, long bytes) {
    int size = peers.size();
    int fromRoot = Math.floorMod(peers.rank() - root, size);
    int parent = -1;
    int count = 0;
    for (int stride = radix.longestStride(); stride > 0; stride /= radix.base()) {
      int reach = stride * radix.base();
      if (fromRoot % reach == 0) {
        for (int distance = stride;
            distance < Math.min(reach, size - fromRoot);
            distance += stride) {
          children[count++] = (peers.rank() + distance) % size;
        }
      } else if (fromRoot % stride == 0) {
        parent = Math.floorMod(peers.rank() - fromRoot % reach, size);
      }
    }
    run(parent, count, values, bytes);
  }

  /** A chain, in which no rank sends the bytes twice. */
  public void chain(int root, long values, long bytes) {
    children[0] = (peers.rank() + 1) % peers.size();
    int parent = peers.rank() == root ? -1 : Math.floorMod(peers.rank() - 1, peers.size());
    run(parent, children[0] == root ? 0 : 1, values, bytes);
  }

  private void run(int parent, int childCount, long values, long bytes) {
    Arrays.fill(sent, 0, childCount, 0);
    long received = parent < 0 ? bytes : 0;
    while (true) {
      long moved =
          received < bytes ? peers.receive(parent, 0, values + received, bytes - received) : 0;
      received += moved;
      int awaited = received < bytes ? parent : -1;
      for (int i = 0; i < childCount; i++) {
        long taken =
            sent[i] < received
                ? peers.send(children[i], 0, values + sent[i], received - sent[i])
                : 0;
        sent[i] += taken;
        moved += taken;
        awaited = awaited < 0 && sent[i] < bytes ? children[i] : awaited;
      }
      if (awaited < 0) {
        return;
      }
      peers.pace(moved > 0, awaited);
    }
  }
}
