package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import java.util.Objects;

/** The arithmetic of Adasum and of compression, under the rules of {@link Kernels}. */
public final class WireKernels {
  /**
   * The int64 elements of a selection, which says what to send: the elements with at least its key.
   * A key is the bits of an absolute float32 above the complement of the index. So of equal
   * magnitudes the lower indices go first, and a NaN goes before any number. A zero never goes.
   */
  public static final int SELECTION_COUNT = 3 + 2048 / 2;

  private static final int INDEX_BITS = 31;
  private static final int DIGIT_BITS = 11;

  private final Tensors tensors;

  WireKernels(Tensors tensors) {
    this.tensors = tensors;
  }

  public static WireKernels of(Communicator communicator) {
    return new WireKernels(Internals.tensors(communicator));
  }

  /** Adds the dot product and the two squared norms to three totals. It takes 16-bit floats too. */
  public void addPairSums(Tensor lower, Tensor upper, Tensor totals) {
    long n = lower.count();
    new Launch(tensors, Kernel.PAIR_SUMS, lower)
        .word(n)
        .tensor(lower, n)
        .tensor(upper, n)
        .tensor(totals, DataType.FLOAT64, 3)
        .run();
  }

  /** Replaces {@code mine} with the pair's Adasum, by the totals of {@link #addPairSums}. */
  public void adasum(Tensor totals, boolean mineIsUpper, Tensor theirs, Tensor mine) {
    long n = mine.count();
    new Launch(tensors, Kernel.ADASUM, mine)
        .word(n)
        .tensor(totals, DataType.FLOAT64, 3)
        .word(mineIsUpper ? 1 : 0)
        .tensor(theirs, n)
        .tensor(mine, n)
        .run();
  }

  /** Rounds {@code scale} x to either 16-bit format. */
  public void narrow(double scale, Tensor x, Tensor halves) {
    long n = x.count();
    boolean brain = halves.type() == DataType.BFLOAT16;
    new Launch(tensors, brain ? Kernel.TO_BFLOAT16 : Kernel.TO_FLOAT16, x)
        .word(n)
        .real(scale)
        .tensor(x, n)
        .tensor(halves, brain ? DataType.BFLOAT16 : DataType.FLOAT16, n)
        .run();
  }

  public void widen(Tensor halves, Tensor y) {
    long n = y.count();
    boolean brain = halves.type() == DataType.BFLOAT16;
    new Launch(tensors, brain ? Kernel.FROM_BFLOAT16 : Kernel.FROM_FLOAT16, y)
        .word(n)
        .tensor(halves, brain ? DataType.BFLOAT16 : DataType.FLOAT16, n)
        .tensor(y, n)
        .run();
  }

  /** Selects the {@code wanted} largest elements by a radix select, without sorting. */
  public void selectLargest(Tensor x, long wanted, Tensor selection) {
    // The magnitude's digits nearly always settle it, and the later kernels then return at once.
    for (int high = 2 * INDEX_BITS; high > 0; high -= DIGIT_BITS) {
      int low = Math.max(0, high - DIGIT_BITS);
      onElements(Kernel.COUNT_DIGITS, x)
          .word(high)
          .word(low)
          .tensor(selection, DataType.INT64, SELECTION_COUNT)
          .run();
      new Launch(tensors, Kernel.CHOOSE_DIGIT, x)
          .word(1)
          .word(wanted)
          .word(high)
          .word(low)
          .tensor(selection, DataType.INT64, SELECTION_COUNT)
          .run();
    }
  }

  /** Selects the elements of at least this magnitude. */
  public void selectFrom(float magnitude, Tensor selection) {
    selection
        .slice(0, 1)
        .copyFrom(new long[] {(long) Float.floatToIntBits(magnitude) << INDEX_BITS});
  }

  /** Adds to the total how many elements are selected. */
  public void countSelected(Tensor x, Tensor selection, Tensor total) {
    onElements(Kernel.COUNT_SELECTED, x)
        .tensor(selection, DataType.INT64, SELECTION_COUNT)
        .tensor(total, DataType.FLOAT64, 1)
        .run();
  }

  /**
   * Moves the selected elements out of x into int64 entries, in any order: an index above a
   * float32. Spare entries are 0. What float32 cannot hold stays in x.
   *
   * @param counter one int64 to work in
   */
  public void extract(Tensor x, Tensor selection, Tensor entries, Tensor counter) {
    clear(entries);
    clear(counter);
    onElements(Kernel.EXTRACT, x)
        .tensor(selection, DataType.INT64, SELECTION_COUNT)
        .word(entries.count())
        .tensor(entries, DataType.INT64, entries.count())
        .tensor(counter, DataType.INT64, 1)
        .run();
  }

  /** Adds {@code scale} times the entries of one {@link #extract} to y. */
  public void addEntries(double scale, Tensor entries, Tensor y) {
    new Launch(tensors, Kernel.ADD_ENTRIES, y)
        .word(entries.count())
        .tensor(entries, DataType.INT64, entries.count())
        .real(scale)
        .word(y.count())
        .tensor(y, y.count())
        .run();
  }

  private Launch onElements(Kernel kernel, Tensor x) {
    Objects.checkIndex(x.count(), 1L << INDEX_BITS);
    return new Launch(tensors, kernel, x).word(x.count()).tensor(x, x.count());
  }

  private void clear(Tensor words) {
    new Kernels(tensors).fill(Internals.view(words, DataType.FLOAT64, words.count()), 0);
  }
}
