package io.gradring.host;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;

import io.gradring.core.WireKernels;

/** One element's step of the kernels in adasum_kernels.h and wire_kernels.h. */
final class JavaWireKernels {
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

  static void countClearing(Words a, long i) {
    for (int bar = 0; bar < WireKernels.BARS; bar++) {
      a.addToTotal(8, bar, clears(a, i, 2 + 2 * bar) ? 1 : 0);
    }
  }

  static void extract(Words a, long i) {
    if (!clears(a, i, 2)) {
      return;
    }
    long slot = a.getInteger(6, 0, INT32);
    a.setInteger(6, 0, INT32, slot + 1);
    if (slot < a.word(4)) {
      float sent = (float) a.get(1, i);
      a.setInteger(5, slot, INT64, i << 32 | Integer.toUnsignedLong(Float.floatToRawIntBits(sent)));
      a.set(1, i, a.get(1, i) - sent);
    }
  }

  static void addEntry(Words a, long e) {
    long entry = a.getInteger(1, e, INT64);
    long i = entry >>> 32;
    if (i < a.word(3)) {
      a.set(4, i, a.get(4, i) + a.real(2) * Float.intBitsToFloat((int) entry));
    }
  }

  private static double coefficient(Words a, long side) {
    double square = a.get(1, side, FLOAT64);
    return square < 0x1p-511 ? 1 : 1 - a.get(1, 0, FLOAT64) / square / 2;
  }

  private static boolean clears(Words a, long i, int bar) {
    int magnitude = Float.floatToRawIntBits((float) a.get(1, i)) & Integer.MAX_VALUE;
    return magnitude > a.word(bar) || (magnitude == a.word(bar) && i < a.word(bar + 1));
  }
}
