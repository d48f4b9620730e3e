package io.gradring.ml.rows.input;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * Which columns a fit reads, and how it wants them packed.
 *
 * @param label without one, every label is 0
 * @param labels what the labels may be
 * @param blockBytes about how large a block grows
 * @param stack if above 0, blocks are dense, and each run of so many rows of a partition has its
 *     weights divided by its length, as the stacks of MLlib's perceptron have
 * @param float32 whether all numbers are rounded to float32 as they are read
 * @param offset a column that is added to the margins
 * @param numbered whether rows have a {@link RowNumbers number} in the offset's place. Those of
 *     weight 0 are then kept
 */
public record InputSpec(
    String features,
    @Nullable String label,
    @Nullable String weight,
    Labels labels,
    long blockBytes,
    int stack,
    boolean float32,
    @Nullable String offset,
    boolean numbered,
    RowGroups groups)
    implements Serializable {
  /** A block of this size is still in the cache for its second product. */
  public static final long USUAL_BLOCK_BYTES = 1 << 20;

  /**
   * Classes, or real numbers.
   *
   * @param classes the labels must be whole numbers below this; 0 allows any finite label
   * @param limit what sets that number, and how to raise it, for the error of a label past it
   */
  public record Labels(int classes, String limit) implements Serializable {
    public static final Labels REAL = new Labels(0, "");
  }

  public InputSpec in(RowGroups others) {
    return new InputSpec(
        features, label, weight, labels, blockBytes, stack, float32, offset, numbered, others);
  }

  public int classes() {
    return labels.classes();
  }
}
