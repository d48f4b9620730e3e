package io.gradring.ml.rows.input;

/**
 * Says where in the input a row was, in the 53 bits of a double: its partition, its block in that,
 * and its place in the block. A block moves to a rank whole.
 */
public final class RowNumbers {
  private static final int ROW_BITS = 18;
  private static final int BLOCK_BITS = 17;
  private static final int PARTITION_BITS = 18;

  static final int MAX_ROWS_IN_BLOCK = 1 << ROW_BITS;

  private RowNumbers() {}

  /** The number of a block's first row. */
  static long first(int partition, int block) throws BadInputException {
    if (partition >= 1 << PARTITION_BITS || block >= 1 << BLOCK_BITS) {
      throw new BadInputException(
          "trees take up to %d partitions of up to 128 GiB each. Repartition the data"
              .formatted(1 << PARTITION_BITS));
    }
    return ((long) partition << BLOCK_BITS | block) << ROW_BITS;
  }

  /** Blocks are numbered in the order of the input, across its partitions. */
  public static long blockOf(double number) {
    return (long) number >> ROW_BITS;
  }

  public static int partitionOf(long block) {
    return (int) (block >> BLOCK_BITS);
  }
}
