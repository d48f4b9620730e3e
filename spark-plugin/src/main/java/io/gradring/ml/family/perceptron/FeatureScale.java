package io.gradring.ml.family.perceptron;

import io.gradring.Op;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.run.task.FitContext;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Warns of features that are far from unit scale, which the first weights assume. Large ones
 * saturate the sigmoids, and small ones barely move them. A sample of the rows is enough to tell.
 */
final class FeatureScale {
  private static final double LARGE = 10;
  private static final double SMALL = 0.01;

  /** Each rank reads the first rows of so many chunks, spread evenly. */
  private static final int CHUNKS = 8;

  private static final int VALUES_OF_CHUNK = 1 << 14;

  private FeatureScale() {}

  /** This is a collective call. */
  static void check(FitContext context, String features) {
    int columns = context.summary().columns();
    double[] sums = sample(context.rows(), columns);
    context.communicator().allReduce(sums, Op.SUM);
    int largest =
        IntStream.range(0, columns).reduce((a, b) -> sums[b] > sums[a] ? b : a).orElseThrow();
    double scale = Math.sqrt(sums[largest] / sums[columns]);
    if (scale > LARGE || (scale > 0 && scale < SMALL)) {
      context
          .recorder()
          .warn(
              String.format(
                  Locale.ROOT,
                  "the column '%s' is far from unit scale: its largest feature, number %d, has a"
                      + " root mean square of about %.3g. Training may stall. Put a StandardScaler"
                      + " or a MinMaxScaler first",
                  features,
                  largest,
                  scale));
    }
  }

  /** Each column's sum of squares, and then the number of rows. */
  private static double[] sample(PackedRows rows, int columns) {
    double[] sums = new double[columns + 1];
    int chunks = Math.min(CHUNKS, rows.chunks());
    for (int i = 0; i < chunks; i++) {
      DeviceChunk chunk = rows.chunk((int) ((long) i * rows.chunks() / chunks));
      int count = Math.min(chunk.rows(), Math.max(1, VALUES_OF_CHUNK / columns));
      double[] values = new double[count * columns];
      chunk.values().slice(0, values.length).copyTo(values);
      for (int at = 0; at < values.length; at++) {
        sums[at % columns] += values[at] * values[at];
      }
      sums[columns] += count;
    }
    return sums;
  }
}
