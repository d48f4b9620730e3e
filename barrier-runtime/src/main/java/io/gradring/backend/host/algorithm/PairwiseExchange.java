package io.gradring.backend.host.algorithm;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.PeerStreams;

/** Algorithms in which each rank exchanges a share with every other, one distance at a time. */
final class PairwiseExchange {
  private PairwiseExchange() {}

  /**
   * Reduces this rank's share of everyone's {@code whole} into {@code part}. It moves the same
   * bytes as a ring, but changes no input, and folds all ranks' values at once, with a single
   * rounding.
   */
  static void reduceScatter(
      PeerStreams peers, CollectiveBuffers buffers, long whole, Shares shares, long part) {
    int rank = peers.rank();
    int size = peers.size();
    long window =
        Math.min(shares.largest(), buffers.thresholds.piece(size) / size & -Shares.CACHE_LINE);
    long incoming = buffers.incoming.atLeast(window * size);
    for (long done = 0; done < shares.largest(); done += window) {
      long mine = shares.bytes(rank, done, window);
      for (int distance = 1; distance < size; distance++) {
        int to = (rank + distance) % size;
        int from = (rank + size - distance) % size;
        peers.exchange(
            to,
            whole + shares.start(to) + done,
            shares.bytes(to, done, window),
            from,
            incoming + from * window,
            mine);
      }
      for (int peer = 0; peer < size; peer++) {
        buffers.fold.source(
            peer == rank ? whole + shares.start(rank) + done : incoming + peer * window);
      }
      buffers.fold.target(part + done).run(mine);
    }
  }

  static void allToAll(PeerStreams peers, long send, long receive, long partBytes) {
    int rank = peers.rank();
    RawMemory.copy(send + rank * partBytes, receive + rank * partBytes, partBytes);
    for (int distance = 1; distance < peers.size(); distance++) {
      int to = (rank + distance) % peers.size();
      int from = (rank + peers.size() - distance) % peers.size();
      peers.exchange(
          to, send + to * partBytes, partBytes, from, receive + from * partBytes, partBytes);
    }
  }
}
