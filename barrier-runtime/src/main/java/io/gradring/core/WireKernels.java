package io.gradring.core;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import java.util.Objects;

/** The arithmetic of Adasum and of compression, under the rules of {@link Kernels}. */
public final class WireKernels {
  /** How many bars one pass counts for. */
  public static final int BARS = 3;

  /**
   * What an element must clear to be sent: a larger magnitude, or the same one at an index below
   * {@code ties}. A magnitude is the bits of an absolute float32, so NaN is the largest.
   */
  public record Bar(int magnitude, int ties) {}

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

  /** Adds to each of the totals how many elements clear its bar. */
  public void countClearing(Tensor x, Bar[] bars, Tensor totals) {
    Launch launch =
        new Launch(tensors, Kernel.COUNT_CLEARING, x).word(indexable(x)).tensor(x, x.count());
    for (int i = 0; i < BARS; i++) {
      launch.word(bars[i].magnitude()).word(bars[i].ties());
    }
    launch.tensor(totals, DataType.FLOAT64, BARS).run();
  }

  /**
   * Moves the elements that clear the bar out of x into int64 entries, in any order: an index above
   * a float32. What float32 cannot hold stays in x. The int32 {@code taken} must start at zero.
   */
  public void extract(Tensor x, Bar bar, Tensor entries, Tensor taken) {
    new Launch(tensors, Kernel.EXTRACT, x)
        .word(indexable(x))
        .tensor(x, x.count())
        .word(bar.magnitude())
        .word(bar.ties())
        .word(entries.count())
        .tensor(entries, DataType.INT64, entries.count())
        .tensor(taken, DataType.INT32, 1)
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

  private static long indexable(Tensor x) {
    return Objects.checkIndex(x.count(), 1L << 31);
  }
}
