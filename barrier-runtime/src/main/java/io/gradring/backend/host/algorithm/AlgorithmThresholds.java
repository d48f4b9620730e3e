package io.gradring.backend.host.algorithm;

import io.gradring.transport.collective.Hierarchy;

/**
 * Where the host backend switches algorithms, in bytes. docs/dev/algorithms.md has the
 * measurements.
 *
 * @param slotsOnly up to here, summed over the other ranks, every rank folds all inputs by itself
 * @param doubling up to here, an allreduce between hosts uses recursive doubling, and a broadcast
 *     or a reduce a tree
 * @param segment what a ring receives before it folds and passes on
 * @param share one rank's share of a piece; a larger message is reduced piece by piece
 */
public record AlgorithmThresholds(int slotsOnly, int doubling, int segment, int share) {
  public static final AlgorithmThresholds MEASURED =
      new AlgorithmThresholds(512, 64 << 10, 512 << 10, 1 << 20);

  private static final long LARGEST_PIECE = 64 << 20;

  /** More carriers would add sockets, but no speed, to a message too short for a ring. */
  private static final int MAX_CARRIERS = 4;

  /** Recursive doubling sends the whole message to each peer of a step. */
  long doublingUpTo(Hierarchy hierarchy) {
    return hierarchy.layout().domains() > 2 && hierarchy.radix().base() == 2
        ? 2L * doubling
        : doubling;
  }

  /** Between two domains a tree is one message, whatever its length. */
  long treeUpTo(Hierarchy hierarchy) {
    return hierarchy.layout().domains() == 2 ? Long.MAX_VALUE : doubling;
  }

  /** A ring or a chain has a step for each domain, which only long shares make up for. */
  long ringAbove(Hierarchy hierarchy) {
    int domains = hierarchy.layout().domains();
    return (long) domains * (hierarchy.isOverNetwork() && domains > 2 ? segment : doubling / 2);
  }

  /** How many ranks of each domain carry a share of a reduction to the other domains. */
  int carriers(Hierarchy hierarchy, long bytes) {
    int places = hierarchy.layout().smallest();
    int most = bytes > ringAbove(hierarchy) ? places : Math.min(places, MAX_CARRIERS);
    return (int) Math.max(1, Math.min(most, bytes / Math.max(1, doubling)));
  }

  /**
   * Pairwise, an alltoall needs a socket to every rank. The more there are, the later that pays.
   */
  long relayedPartsUpTo(int ranks) {
    return (long) doubling * Math.max(ranks, 32) / 256;
  }

  /** What a rank works on at a time of each of so many blocks, in whole cache lines. */
  long window(int blocks) {
    return Math.max(Shares.CACHE_LINE, piece(blocks) / blocks & -Shares.CACHE_LINE);
  }

  /** A link runs empty at the end of each piece, which costs more than a miss of the cache. */
  long piece(Hierarchy hierarchy) {
    return piece((hierarchy.isOverNetwork() ? 8 : 1) * hierarchy.layout().ranks());
  }

  long piece(int ranks) {
    return Math.min((long) ranks * share, LARGEST_PIECE);
  }
}
