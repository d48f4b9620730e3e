package io.gradring.backend.host.algorithm;

/**
 * Where the host backend switches algorithms, in bytes. docs/algorithms.md has the measurements.
 *
 * @param slotsOnly up to here, summed over the other ranks, every rank folds all inputs by itself
 * @param doubling up to here, two hosts use recursive doubling and a broadcast uses a tree
 * @param segment what a ring receives before it folds and passes on
 * @param share one rank's share of a piece; a larger message is reduced piece by piece
 */
public record AlgorithmThresholds(int slotsOnly, int doubling, int segment, int share) {
  public static final AlgorithmThresholds MEASURED =
      new AlgorithmThresholds(512, 64 << 10, 256 << 10, 512 << 10);

  private static final long LARGEST_PIECE = 64 << 20;

  /** A ring has two steps for each member, so the more there are, the longer a message must be. */
  long ringAbove(int members) {
    return (long) doubling * members / 2;
  }

  /** A link runs empty at the end of each piece, which costs more than a miss of the cache. */
  long networkPiece(int ranks) {
    return piece(8 * ranks);
  }

  long piece(int ranks) {
    return Math.min((long) ranks * share, LARGEST_PIECE);
  }
}
