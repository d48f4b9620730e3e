package io.gradring.host;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;

/** One element's step of the kernels in adasum_kernels.h and wire_kernels.h. */
final class JavaWireKernels {
  private static final int KEY_BITS = 62;
  private static final long LEAST_KEY = 1L << 31;
  private static final int DIGITS = 2048;

  /** The places in a selection: three int64, and then the int32 counts. */
  private static final int KEY = 0;

  private static final int WANTED = 1;
  private static final int SETTLED = 2;
  private static final int COUNTS = 6;

  private JavaWireKernels() {}

  static void pairSums(Words a, long i) {
    a.addToTotal(3, 0, a.get(1, i) * a.get(2, i));
    a.addToTotal(3, 1, a.get(1, i) * a.get(1, i));
    a.addToTotal(3, 2, a.get(2, i) * a.get(2, i));
  }

  static void adasum(Words a, long i) {
    a.set(
        4,
        i,
        coefficient(a, 1 + a.word(2)) * a.get(4, i) + coefficient(a, 2 - a.word(2)) * a.get(3, i));
  }

  static void countDigit(Words a, long i) {
    long high = a.word(2);
    long key = key(a, i);
    long prefix = high == KEY_BITS ? 0 : a.getInteger(4, KEY, INT64) >> high;
    if (!isSettled(a) && key >= LEAST_KEY && key >> high == prefix) {
      long at = COUNTS + ((key - (prefix << high)) >> a.word(3));
      a.setInteger(4, at, INT32, a.getInteger(4, at, INT32) + 1);
    }
  }

  static void chooseDigit(Words a) {
    if (isSettled(a)) {
      return;
    }
    boolean first = a.word(2) == KEY_BITS;
    long wanted = first ? a.word(1) : a.getInteger(4, WANTED, INT64);
    long digit = DIGITS - 1;
    for (; digit > 0 && a.getInteger(4, COUNTS + digit, INT32) < wanted; digit--) {
      wanted -= a.getInteger(4, COUNTS + digit, INT32);
    }
    a.setInteger(4, KEY, INT64, (first ? 0 : a.getInteger(4, KEY, INT64)) | digit << a.word(3));
    a.setInteger(4, WANTED, INT64, wanted);
    a.setInteger(4, SETTLED, INT64, a.getInteger(4, COUNTS + digit, INT32) <= wanted ? 1 : 0);
    for (int each = 0; each < DIGITS; each++) {
      a.setInteger(4, COUNTS + each, INT32, 0);
    }
  }

  static boolean isSelected(Words a, long i) {
    return key(a, i) >= Math.max(LEAST_KEY, a.getInteger(2, KEY, INT64));
  }

  static void extract(Words a, long i) {
    if (!isSelected(a, i)) {
      return;
    }
    long slot = a.getInteger(5, 0, INT32);
    a.setInteger(5, 0, INT32, slot + 1);
    if (slot < a.word(3)) {
      float sent = (float) a.get(1, i);
      a.setInteger(4, slot, INT64, i << 32 | Integer.toUnsignedLong(Float.floatToRawIntBits(sent)));
      a.set(1, i, a.get(1, i) - sent);
    }
  }

  static void addEntry(Words a, long e) {
    long entry = a.getInteger(1, e, INT64);
    long i = entry >>> 32;
    if (entry != 0 && i < a.word(3)) {
      a.set(4, i, a.get(4, i) + a.real(2) * Float.intBitsToFloat((int) entry));
    }
  }

  private static double coefficient(Words a, long side) {
    double square = a.get(1, side, FLOAT64);
    return square < 0x1p-511 ? 1 : 1 - a.get(1, 0, FLOAT64) / square / 2;
  }

  private static boolean isSettled(Words a) {
    return a.word(2) < KEY_BITS && a.getInteger(4, SETTLED, INT64) != 0;
  }

  private static long key(Words a, long i) {
    long magnitude = Float.floatToRawIntBits((float) a.get(1, i)) & Integer.MAX_VALUE;
    return magnitude << 31 | (~i & Integer.MAX_VALUE);
  }
}
