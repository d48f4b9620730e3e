package io.gradring.ml.run.task;

import io.gradring.ml.rows.input.HeapBlock;
import java.util.Arrays;
import java.util.List;

/**
 * How large a fit's input is, once it is packed in float64.
 *
 * @param largestLabel of the rows that were read
 */
public record InputSize(long rows, long bytes, long blocks, int columns, double largestLabel) {
  public static final InputSize EMPTY = new InputSize(0, 0, 0, 0, 0);

  /** The size of blocks that move together. */
  public static InputSize of(List<HeapBlock> blocks) {
    return new InputSize(
        blocks.stream().mapToLong(HeapBlock::rows).sum(),
        blocks.stream().mapToLong(HeapBlock::bytes).sum(),
        1,
        blocks.get(0).columns(),
        blocks.stream().flatMapToDouble(block -> Arrays.stream(block.labels())).max().orElse(0));
  }

  public InputSize plus(InputSize other) {
    return new InputSize(
        rows + other.rows,
        bytes + other.bytes,
        blocks + other.blocks,
        Math.max(columns, other.columns),
        Math.max(largestLabel, other.largestLabel));
  }

  public InputSize times(double factor) {
    return new InputSize(
        Math.round((double) rows * factor),
        Math.round((double) bytes * factor),
        Math.round((double) blocks * factor),
        columns,
        largestLabel);
  }
}
