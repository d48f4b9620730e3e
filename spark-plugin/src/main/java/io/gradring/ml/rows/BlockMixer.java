package io.gradring.ml.rows;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.HeapBlock;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.Optional;

/** Deals the rows of each rank's dense blocks to all ranks in turn. All calls are collective. */
final class BlockMixer {
  /** A row travels as its label, its weight and its features. */
  private static final int HEAD = 2;

  private final InternalCommunicator communicator;
  private int turn;
  private boolean anyHasMore = true;

  BlockMixer(InternalCommunicator communicator) {
    this.communicator = communicator;
    this.turn = communicator.rank();
  }

  /** Whether the last round had any rank's block. */
  boolean anyHasMore() {
    return anyHasMore;
  }

  /**
   * Takes this rank's next block, if it has one, and returns the rows that it was dealt. It deals
   * none of unequal sizes, which the loader goes on to refuse.
   */
  Optional<HeapBlock> round(Optional<HeapBlock> own) {
    int[] sizes = {
      own.map(HeapBlock::columns).orElse(-1),
      own.map(block -> -block.columns()).orElse(Integer.MIN_VALUE)
    };
    communicator.allReduce(sizes, Op.MAX);
    int columns = sizes[0];
    anyHasMore = columns >= 0;
    if (!anyHasMore || columns != -sizes[1]) {
      return Optional.empty();
    }
    int ranks = communicator.size();
    int rows = own.map(HeapBlock::rows).orElse(0);
    long[] counts = new long[ranks];
    DoubleBuffer sent = DoubleBuffer.allocate(rows * (HEAD + columns));
    for (int rank = 0; rank < ranks; rank++) {
      for (int row = Math.floorMod(rank - turn, ranks); row < rows; row += ranks) {
        HeapBlock block = own.orElseThrow();
        sent.put(block.labels()[row])
            .put(block.weights()[row])
            .put(block.values(), row * columns, columns);
        counts[rank] += HEAD + columns;
      }
    }
    turn = (turn + rows) % ranks;
    double[] came = UnevenParts.of(communicator, counts).exchange(sent.array());
    return came.length == 0 ? Optional.empty() : Optional.of(toBlock(came, columns));
  }

  private static HeapBlock toBlock(double[] came, int columns) {
    int width = HEAD + columns;
    double[] labels = new double[came.length / width];
    double[] weights = new double[labels.length];
    double[] values = new double[labels.length * columns];
    Arrays.setAll(labels, row -> came[row * width]);
    Arrays.setAll(weights, row -> came[row * width + 1]);
    for (int row = 0; row < labels.length; row++) {
      System.arraycopy(came, row * width + HEAD, values, row * columns, columns);
    }
    return HeapBlock.of(columns, labels, weights, values, new int[0], new int[0]);
  }
}
