package io.gradring.backend.host.algorithm;

import io.gradring.transport.PeerStreams;

/** Allreduce by recursive doubling: few steps, each of the whole message. */
final class RecursiveDoubling {
  private RecursiveDoubling() {}

  static void allReduce(PeerStreams peers, CollectiveBuffers buffers, long values, long bytes) {
    int rank = peers.rank();
    int active = Integer.highestOneBit(peers.size());
    long incoming = buffers.incoming.atLeast(bytes);
    // Ranks past a power of two hand their values to a partner, and get the result from it.
    if (rank >= active) {
      peers.exchange(rank - active, values, bytes, rank, 0, 0);
      peers.exchange(rank, 0, 0, rank - active, values, bytes);
      return;
    }
    boolean hasExtraRank = rank + active < peers.size();
    if (hasExtraRank) {
      peers.exchange(rank, 0, 0, rank + active, incoming, bytes);
      buffers.fold.source(values).source(incoming).target(values).run(bytes);
    }
    for (int distance = 1; distance < active; distance *= 2) {
      int partner = rank ^ distance;
      peers.exchange(partner, values, bytes, partner, incoming, bytes);
      // Both fold in the same order, so that zeros and NaNs keep the same bits.
      boolean lower = rank < partner;
      buffers
          .fold
          .source(lower ? values : incoming)
          .source(lower ? incoming : values)
          .target(values)
          .run(bytes);
    }
    if (hasExtraRank) {
      peers.exchange(rank + active, values, bytes, rank, 0, 0);
    }
  }
}
