package io.gradring.transport.collective;

/**
 * Bruck's allgather, in place and for any number of ranks. A rank holds the blocks of the ranks up
 * to itself round the ring, and each step multiplies their number by the radix.
 */
public final class BruckAllGather {
  private static final int NOBODY = -1;

  private BruckAllGather() {}

  /** Fills {@code whole}, of which this rank holds its own block. */
  public static void run(Exchange exchange, Radix radix, long whole, Division blocks) {
    runExcept(NOBODY, exchange, radix, whole, blocks);
  }

  /** The same, where the rank {@code complete} already has every block, and is sent none. */
  public static void runExcept(
      int complete, Exchange exchange, Radix radix, long whole, Division blocks) {
    int rank = exchange.rank();
    int size = exchange.size();
    for (int stride = 1; stride < size; stride *= radix.base()) {
      int reach = Math.min(size, stride * radix.base());
      for (int distance = stride; distance < reach; distance += stride) {
        int count = Math.min(stride, size - distance);
        if (exchange.wrap(rank + distance) != complete) {
          exchange.sendBlocks(rank + distance, whole, blocks, rank - count + 1, count);
        }
        if (rank != complete) {
          exchange.receiveBlocks(
              rank - distance, whole, blocks, rank - distance - count + 1, count);
        }
      }
      exchange.run();
    }
  }
}
