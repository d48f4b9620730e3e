package io.gradring.gradient.compress;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import java.util.Objects;
import java.util.function.BiFunction;

/**
 * Selects the largest elements of a tensor on its device, and moves them into entries. An entry is
 * an int64: an index above a float32. {@link SelectionKernels} says how ties and zeros go.
 */
public final class TopKSelector {
  private final Kernels kernels;
  private final Tensor selection;
  private final DeviceTensor counter;

  /** Whoever gives {@code allocate} owns the tensors that it makes. */
  public TopKSelector(Kernels kernels, BiFunction<DataType, Long, DeviceTensor> allocate) {
    this.kernels = kernels;
    this.selection = allocate.apply(DataType.INT64, (long) SelectionKernels.SELECTION_COUNT);
    this.counter = allocate.apply(DataType.FLOAT64, 1L);
  }

  /** Selects the {@code wanted} largest elements by a radix select, without sorting. */
  public void selectLargest(Tensor x, long wanted) {
    // The magnitude's digits nearly always settle it, and the later kernels then return at once.
    for (int high = SelectionKernels.KEY_BITS; high > 0; high -= SelectionKernels.DIGIT_BITS) {
      int low = Math.max(0, high - SelectionKernels.DIGIT_BITS);
      kernels.launch(new SelectionKernels.CountDigits(indexable(x), x, high, low, selection));
      kernels.launch(new SelectionKernels.ChooseDigit(1, wanted, high, low, selection));
    }
  }

  /** Selects the elements of at least this magnitude, in any tensor. */
  public void selectFrom(float magnitude) {
    selection
        .slice(0, 1)
        .copyFrom(
            new long[] {(long) Float.floatToIntBits(magnitude) << SelectionKernels.INDEX_BITS});
  }

  /** Returns how many elements are selected, in a tensor that lasts until the next call. */
  public Tensor countSelected(Tensor x) {
    kernels.fill(counter, 0);
    kernels.launch(new SelectionKernels.CountSelected(indexable(x), x, selection, counter));
    return counter;
  }

  /**
   * Moves the selected elements out of x into the entries, in any order. Spare entries are 0. What
   * float32 cannot hold stays in x.
   */
  public void extract(Tensor x, DeviceTensor entries) {
    kernels.fill(entries.as(DataType.FLOAT64, entries.count()), 0);
    kernels.fill(counter, 0);
    kernels.launch(
        new SelectionKernels.Extract(
            indexable(x), x, selection, entries.count(), entries, counter.as(DataType.INT32, 1)));
  }

  /** Adds {@code scale} times the entries of one {@link #extract} to y. */
  public void addEntries(double scale, Tensor entries, Tensor y) {
    kernels.launch(new SelectionKernels.AddEntries(entries.count(), entries, scale, y.count(), y));
  }

  private static long indexable(Tensor x) {
    return Objects.checkIndex(x.count(), 1L << SelectionKernels.INDEX_BITS);
  }
}
