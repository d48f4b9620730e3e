package io.gradring.host;

/**
 * Where the host backend switches algorithms, in bytes. docs/algorithms.md has the measurements.
 *
 * @param boardOnly up to here, summed over the other ranks, every rank folds all inputs by itself
 * @param doubling up to here, sockets use recursive doubling or a tree
 * @param segment what a ring receives before it folds and passes on
 * @param share one rank's share of a piece; a larger message is reduced piece by piece
 */
public record Tuning(int boardOnly, int doubling, int segment, int share) {
  public static final Tuning MEASURED = new Tuning(512, 64 << 10, 256 << 10, 512 << 10);

  private static final long LARGEST_PIECE = 64 << 20;

  long piece(int ranks) {
    return Math.min((long) ranks * share, LARGEST_PIECE);
  }
}
