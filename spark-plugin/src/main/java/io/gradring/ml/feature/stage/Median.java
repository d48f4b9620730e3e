package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.Op;
import java.util.Arrays;
import java.util.OptionalDouble;

/**
 * The exact median, or the lower of the two middle numbers. Each pass narrows its range by a
 * histogram, so it keeps no numbers, and takes at most seven passes.
 */
final class Median implements Imputation.Statistic {
  private static final int BIN_BITS = 11;

  private final long[] bins = new long[1 << BIN_BITS];

  /** Of the keys in the range: the complement of the least, and the greatest. */
  private final long[] extremes = {Long.MIN_VALUE, Long.MIN_VALUE};

  private long low = Long.MIN_VALUE;
  private long high = Long.MAX_VALUE;
  private int shift = Long.SIZE - BIN_BITS;

  /** The median's place among the keys in the range, from 1. The first pass finds it. */
  private long place;

  @Override
  public void add(double number) {
    long key = ordered(Double.doubleToRawLongBits(number));
    if (key >= low && key <= high) {
      bins[(int) ((key - low) >>> shift)]++;
      extremes[0] = Math.max(extremes[0], ~key);
      extremes[1] = Math.max(extremes[1], key);
    }
  }

  @Override
  public OptionalDouble merge(Communicator communicator) {
    communicator.allReduce(bins, Op.SUM);
    communicator.allReduce(extremes, Op.MAX);
    place = place > 0 ? place : (Arrays.stream(bins).sum() + 1) / 2;
    if (place == 0) {
      return OptionalDouble.of(Double.NaN);
    }
    int bin = 0;
    while (place > bins[bin]) {
      place -= bins[bin++];
    }
    long start = low + ((long) bin << shift);
    low = Math.max(start, ~extremes[0]);
    high = Math.min(start + ((1L << shift) - 1), extremes[1]);
    shift = Math.max(0, Long.SIZE - Long.numberOfLeadingZeros(high - low) - BIN_BITS);
    Arrays.fill(bins, 0);
    Arrays.fill(extremes, Long.MIN_VALUE);
    return low == high
        ? OptionalDouble.of(Double.longBitsToDouble(ordered(low)))
        : OptionalDouble.empty();
  }

  /** Goes between a double's bits and a key that sorts as the double does, in either direction. */
  private static long ordered(long bits) {
    return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
  }
}
