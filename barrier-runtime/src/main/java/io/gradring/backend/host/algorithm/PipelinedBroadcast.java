package io.gradring.backend.host.algorithm;

import io.gradring.transport.PeerStreams;
import java.util.Arrays;

/** Broadcast over sockets. A rank passes bytes on as they come. */
final class PipelinedBroadcast {
  private final PeerStreams peers;
  private final int[] children = new int[Integer.SIZE];
  private final long[] sent = new long[Integer.SIZE];

  PipelinedBroadcast(PeerStreams peers) {
    this.peers = peers;
  }

  /**
   * A binomial tree over {@code ranks}, from {@code ranks[root]}; this rank is {@code ranks[own]}.
   */
  void tree(int[] ranks, int own, int root, long values, long bytes) {
    int place = Math.floorMod(own - root, ranks.length);
    int count = 0;
    for (int distance = Math.max(1, 2 * Integer.highestOneBit(place));
        place + distance < ranks.length;
        distance *= 2) {
      children[count++] = ranks[(own + distance) % ranks.length];
    }
    run(
        place == 0 ? -1 : ranks[Math.floorMod(own - Integer.highestOneBit(place), ranks.length)],
        count,
        values,
        bytes);
  }

  /** A chain, in which no rank sends the bytes twice. */
  void chain(int[] ranks, int own, int root, long values, long bytes) {
    int next = (own + 1) % ranks.length;
    children[0] = ranks[next];
    run(
        own == root ? -1 : ranks[Math.floorMod(own - 1, ranks.length)],
        next == root ? 0 : 1,
        values,
        bytes);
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
