package io.gradring.gradient.compress;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.setInteger;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/**
 * The kernels in selection_kernels.h. A selection says what to send: the elements with at least its
 * key. A key is the bits of an absolute float32 above the complement of the index. So of equal
 * magnitudes the lower indices go first, and a NaN goes before any number. A zero never goes.
 */
final class SelectionKernels {
  static final int INDEX_BITS = 31;
  static final int KEY_BITS = 2 * INDEX_BITS;
  static final int DIGIT_BITS = 11;

  private static final int DIGITS = 1 << DIGIT_BITS;
  private static final long MIN_KEY = 1L << INDEX_BITS;

  // The places in a selection: three int64, and then an int32 count for each digit.
  private static final int KEY = 0;
  private static final int WANTED = 1;
  private static final int SETTLED = 2;
  private static final int COUNTS = 6;

  /** The int64 elements of a selection. */
  static final int SELECTION_COUNT = (COUNTS + DIGITS) / 2;

  static final String SELECTION = "" + SELECTION_COUNT;

  private SelectionKernels() {}

  /**
   * Counts the keys' bits from {@code low} up to {@code high}, among the keys that agree with the
   * selection above them.
   */
  record CountDigits(
      long n,
      @Operand(count = "n") Tensor x,
      long high,
      long low,
      @Operand(count = SELECTION, type = INT64) Tensor selection)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      long key = key(x, i);
      long prefix = high == KEY_BITS ? 0 : getInteger(selection, KEY) >> high;
      if (!isSettled(selection, high) && key >= MIN_KEY && key >> high == prefix) {
        long digit = (key - (prefix << high)) >> low;
        setInteger(selection, COUNTS + digit, INT32, count(selection, digit) + 1);
      }
    }

    /** Each block clears and merges a histogram, which should be the lesser part of its work. */
    @Override
    public long usefulBlocks(long items) {
      return Kernel.super.usefulBlocks((items + 15) / 16);
    }
  }

  /** Takes the digit at which the wanted number is reached from the top, and clears the counts. */
  record ChooseDigit(
      long one,
      long wanted,
      long high,
      long low,
      @Operand(count = SELECTION, type = INT64) Tensor selection)
      implements Kernel {
    @Override
    public void runInJava(long item) {
      if (isSettled(selection, high)) {
        return;
      }
      boolean first = high == KEY_BITS;
      long left = first ? wanted : getInteger(selection, WANTED);
      long digit = DIGITS - 1;
      for (; digit > 0 && count(selection, digit) < left; digit--) {
        left -= count(selection, digit);
      }
      setInteger(selection, KEY, INT64, (first ? 0 : getInteger(selection, KEY)) | digit << low);
      setInteger(selection, WANTED, INT64, left);
      setInteger(selection, SETTLED, INT64, count(selection, digit) <= left ? 1 : 0);
      for (int each = 0; each < DIGITS; each++) {
        setInteger(selection, COUNTS + each, INT32, 0);
      }
    }
  }

  record CountSelected(
      long n,
      @Operand(count = "n") Tensor x,
      @Operand(count = SELECTION, type = INT64) Tensor selection,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      add(total, 0, isSelected(x, i, selection) ? 1 : 0);
    }
  }

  record Extract(
      long n,
      @Operand(count = "n") Tensor x,
      @Operand(count = SELECTION, type = INT64) Tensor selection,
      long capacity,
      @Operand(count = "capacity", type = INT64) Tensor entries,
      @Operand(count = "1", type = INT32) Tensor taken)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      if (!isSelected(x, i, selection)) {
        return;
      }
      long slot = getInteger(taken, 0);
      setInteger(taken, 0, INT32, slot + 1);
      if (slot < capacity) {
        float sent = (float) get(x, i);
        setInteger(
            entries, slot, INT64, i << 32 | Integer.toUnsignedLong(Float.floatToRawIntBits(sent)));
        add(x, i, -sent);
      }
    }
  }

  record AddEntries(
      long n,
      @Operand(count = "n", type = INT64) Tensor entries,
      double scale,
      long length,
      @Operand(count = "length") Tensor y)
      implements Kernel {
    @Override
    public void runInJava(long e) {
      long entry = getInteger(entries, e);
      long i = entry >>> 32;
      if (entry != 0 && i < length) {
        add(y, i, scale * Float.intBitsToFloat((int) entry));
      }
    }
  }

  private static long key(Tensor x, long i) {
    long magnitude = Float.floatToRawIntBits((float) get(x, i)) & Integer.MAX_VALUE;
    return magnitude << INDEX_BITS | (~i & Integer.MAX_VALUE);
  }

  private static boolean isSelected(Tensor x, long i, Tensor selection) {
    return key(x, i) >= Math.max(MIN_KEY, getInteger(selection, KEY));
  }

  private static boolean isSettled(Tensor selection, long high) {
    return high < KEY_BITS && getInteger(selection, SETTLED) != 0;
  }

  private static long count(Tensor selection, long digit) {
    return getInteger(selection, COUNTS + digit, INT32);
  }
}
