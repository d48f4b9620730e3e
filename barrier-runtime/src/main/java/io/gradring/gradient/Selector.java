package io.gradring.gradient;

import static io.gradring.core.WireKernels.BARS;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.WireKernels;
import io.gradring.core.WireKernels.Bar;
import java.util.Arrays;

/**
 * Finds which elements of a bucket to send, without sorting and with only counts leaving the
 * device.
 *
 * <p>Bars are ordered by a key, the magnitude above the complement of the ties. From one key to the
 * next at most one element drops out, so some key keeps exactly k, and a search finds it. Of equal
 * magnitudes the lower indices go first, a NaN goes before any number, and a zero never goes.
 */
final class Selector {
  record Selection(Bar bar, long count) {}

  private static final int TIE_BITS = 31;
  private static final long LOWEST = key(1);
  private static final long ABOVE_ALL = key(Integer.MAX_VALUE) + Integer.MAX_VALUE;

  /** Between 1.6% and 3.1% of a magnitude: about how far a bar moves from step to step. */
  private static final long USUAL_DRIFT = key(1 << 18);

  private final Workspace space;
  private final WireKernels wire;
  private final Tensor totals;

  /** Each bucket's key in the last step. Only the time of a search depends on it. */
  private final long[] lastKeys;

  Selector(Workspace space) {
    this.space = space;
    this.wire = WireKernels.of(space.communicator);
    this.totals = space.tensor(DataType.FLOAT64, BARS);
    this.lastKeys = new long[space.layout.buckets.size()];
    Arrays.fill(lastKeys, LOWEST);
  }

  Selection select(Bucket bucket, Tensor values) {
    Compression compression = space.plan.compression();
    if (compression.kind == Compression.Kind.TOPK) {
      return largest(
          bucket, values, (long) Math.ceil(compression.amount * (double) values.count()));
    }
    long key = Math.max(LOWEST, key(Float.floatToIntBits((float) compression.amount)));
    return new Selection(bar(key), count(values, new long[] {key, key, key})[0]);
  }

  private Selection largest(Bucket bucket, Tensor values, long wanted) {
    long tooLow = LOWEST - 1;
    long tooHigh = ABOVE_ALL;
    long centre = lastKeys[bucket.index()];
    long reach = USUAL_DRIFT;
    while (true) {
      long[] keys = {centre - reach, centre, centre + reach};
      for (int i = 0; i < BARS; i++) {
        keys[i] = Math.min(Math.max(keys[i], tooLow + 1), tooHigh - 1);
      }
      long[] counts = count(values, keys);
      for (int i = 0; i < BARS; i++) {
        if (counts[i] == wanted || (counts[i] < wanted && keys[i] == LOWEST)) {
          lastKeys[bucket.index()] = keys[i];
          return new Selection(bar(keys[i]), counts[i]);
        } else if (counts[i] > wanted) {
          tooLow = Math.max(tooLow, keys[i]);
        } else {
          tooHigh = Math.min(tooHigh, keys[i]);
        }
      }
      // While one side is open, strides grow away from the other; then they quarter what is left.
      reach = Math.max(1, Math.min(Math.min(reach, ABOVE_ALL / 4) * 4, (tooHigh - tooLow) / 4));
      centre = counts[0] < wanted ? tooHigh - 2 * reach : tooLow + 2 * reach;
    }
  }

  private long[] count(Tensor values, long[] keys) {
    long[] counts = new long[BARS];
    space.kernels.fill(totals, 0);
    wire.countClearing(
        values, Arrays.stream(keys).mapToObj(Selector::bar).toArray(Bar[]::new), totals);
    totals.copyTo(counts);
    return counts;
  }

  private static long key(int magnitude) {
    return (long) magnitude << TIE_BITS;
  }

  private static Bar bar(long key) {
    return new Bar((int) (key >>> TIE_BITS), ~(int) key & Integer.MAX_VALUE);
  }
}
