package io.gradring.ml.fit;

import io.gradring.ml.data.HeapBlock;
import java.util.Arrays;

/**
 * How large a fit's input is, once it is packed in float64.
 *
 * @param largestLabel of the rows that were read
 */
public record InputSize(long rows, long bytes, long blocks, int columns, double largestLabel) {
  static final InputSize EMPTY = new InputSize(0, 0, 0, 0, 0);

  static InputSize of(HeapBlock block) {
    return new InputSize(
        block.rows(),
        block.bytes(),
        1,
        block.columns(),
        Arrays.stream(block.labels()).max().orElse(0));
  }

  InputSize plus(InputSize other) {
    return new InputSize(
        rows + other.rows,
        bytes + other.bytes,
        blocks + other.blocks,
        Math.max(columns, other.columns),
        Math.max(largestLabel, other.largestLabel));
  }

  InputSize times(double factor) {
    return new InputSize(
        Math.round((double) rows * factor),
        Math.round((double) bytes * factor),
        Math.round((double) blocks * factor),
        columns,
        largestLabel);
  }
}
