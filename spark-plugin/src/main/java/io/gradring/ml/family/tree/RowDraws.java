package io.gradring.ml.family.tree;

import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.stream.LongStream;
import org.apache.spark.util.random.BernoulliSampler;
import org.apache.spark.util.random.XORShiftRandom;
import scala.reflect.ClassTag;

/** Replays MLlib's generator of each partition, for the rows that this rank has. */
final class RowDraws {
  /** A partition's sequence of small counts. */
  interface Generator {
    void fill(byte[] counts, int from, int to);
  }

  /** A member has five bits for it. No Poisson draw of a mean up to 1 comes near. */
  static final int MAX_COUNT = 31;

  private static final int SKIPPED_AT_ONCE = 1 << 14;

  private final Iterator<OrderedRows.Stretch> stretches;
  private final int perRow;
  private final IntFunction<Generator> generators;
  private Generator generator = (counts, from, to) -> {};
  private int partition = -1;
  private long position;
  private int left;

  private RowDraws(
      List<OrderedRows.Stretch> stretches, int perRow, IntFunction<Generator> generators) {
    this.stretches = stretches.iterator();
    this.perRow = perRow;
    this.generators = generators;
  }

  /** 1 for the rows of {@code RDD.sample}, from which MLlib takes its thresholds. */
  static RowDraws ofSample(List<OrderedRows.Stretch> stretches, double fraction, long seed) {
    int partitions = stretches.isEmpty() ? 0 : stretches.get(stretches.size() - 1).partition() + 1;
    long[] seeds =
        LongStream.generate(new Random(new XORShiftRandom(seed).nextInt())::nextLong)
            .limit(partitions)
            .toArray();
    return new RowDraws(
        stretches,
        1,
        partition -> {
          var sampler = new BernoulliSampler<Object>(fraction, ClassTag.apply(Object.class));
          sampler.setSeed(seeds[partition]);
          return (counts, from, to) -> {
            for (int at = from; at < to; at++) {
              counts[at] = (byte) sampler.sample();
            }
          };
        });
  }

  /** How often each tree's sample has a row. */
  static RowDraws ofBags(List<OrderedRows.Stretch> stretches, TreeSettings settings, long seed) {
    double rate = settings.subsamplingRate();
    return new RowDraws(
        stretches,
        settings.treesAtOnce(),
        partition ->
            settings.bootstrap()
                ? new PoissonDraws(rate, seed + partition + 1)
                : coin(rate, new XORShiftRandom(seed + partition + 1)));
  }

  /** The draws of the next so many rows, row after row. */
  void next(byte[] counts, int rows) {
    for (int done = 0; done < rows; ) {
      if (left == 0) {
        begin(stretches.next());
      }
      int some = Math.min(left, rows - done);
      generator.fill(counts, done * perRow, (done + some) * perRow);
      done += some;
      left -= some;
    }
  }

  private void begin(OrderedRows.Stretch stretch) {
    if (stretch.partition() != partition) {
      partition = stretch.partition();
      generator = generators.apply(partition);
      position = 0;
    }
    long others = (stretch.before() - position) * perRow;
    byte[] unused = new byte[(int) Math.min(others, SKIPPED_AT_ONCE)];
    for (; others > 0; others -= unused.length) {
      generator.fill(unused, 0, (int) Math.min(others, unused.length));
    }
    left = stretch.rows();
    position = stretch.before() + left;
  }

  private static Generator coin(double rate, Random random) {
    return (counts, from, to) -> {
      for (int at = from; at < to; at++) {
        counts[at] = (byte) (rate == 1 || random.nextDouble() < rate ? 1 : 0);
      }
    };
  }
}
