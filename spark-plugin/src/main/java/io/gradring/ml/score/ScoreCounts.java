package io.gradring.ml.score;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The weights of positive and negative rows for each distinct score, from the lowest score up. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record ScoreCounts(double[] scores, double[] positives, double[] negatives) {
  /** Equal rows get margins this close, when one is stored dense and the other sparse. */
  private static final double ROUNDING = 1e-13;

  /** How many scores each rank offers towards the bounds of the ranks' ranges. */
  private static final int SAMPLES = 64;

  private static final int NUMBERS = 3;

  /** Takes scores in any order, and with repeats. */
  static ScoreCounts of(double[] scores, double[] positives, double[] negatives) {
    double[] distinct = scores.clone();
    Arrays.sort(distinct);
    int count = 0;
    for (double score : distinct) {
      if (count == 0 || !isTie(distinct[count - 1], score)) {
        distinct[count++] = score;
      }
    }
    ScoreCounts counts =
        new ScoreCounts(Arrays.copyOf(distinct, count), new double[count], new double[count]);
    for (int row = 0; row < scores.length; row++) {
      int at = floor(counts.scores, scores[row]);
      counts.positives[at] += positives[row];
      counts.negatives[at] += negatives[row];
    }
    return counts;
  }

  int size() {
    return scores.length;
  }

  /**
   * Sorts over all ranks, so that each has one range of the scores, and rank 0 the lowest. No rank
   * holds them all. This is a collective call.
   */
  ScoreCounts sortedOverRanks(InternalCommunicator communicator) {
    int ranks = communicator.size();
    if (ranks == 1) {
      return this;
    }
    int[] starts = rangeStarts(communicator);
    int[] longest = {
      IntStream.range(0, ranks).map(rank -> starts[rank + 1] - starts[rank]).max().orElseThrow()
    };
    communicator.allReduce(longest, Op.MAX);
    // Ranges differ in length, so each begins with its own.
    int part = 1 + NUMBERS * longest[0];
    double[] parts = new double[Math.multiplyExact(ranks, part)];
    List<double[]> columns = List.of(scores, positives, negatives);
    for (int rank = 0; rank < ranks; rank++) {
      int length = starts[rank + 1] - starts[rank];
      parts[rank * part] = length;
      for (int column = 0; column < NUMBERS; column++) {
        System.arraycopy(
            columns.get(column),
            starts[rank],
            parts,
            rank * part + 1 + column * longest[0],
            length);
      }
    }
    try (Tensor sent = communicator.tensor(DataType.FLOAT64, parts.length);
        Tensor received = communicator.tensor(DataType.FLOAT64, parts.length)) {
      sent.copyFrom(parts);
      communicator.allToAll(sent, received);
      received.copyTo(parts);
    }
    IntFunction<double[]> joined =
        column -> {
          DoubleBuffer values =
              DoubleBuffer.allocate(
                  IntStream.range(0, ranks).map(rank -> (int) parts[rank * part]).sum());
          for (int rank = 0; rank < ranks; rank++) {
            values.put(parts, rank * part + 1 + column * longest[0], (int) parts[rank * part]);
          }
          return values.array();
        };
    return of(joined.apply(0), joined.apply(1), joined.apply(2));
  }

  /** Where each rank's range begins in this rank's scores, and where the last ends. */
  private int[] rangeStarts(InternalCommunicator communicator) {
    int ranks = communicator.size();
    double[] offered = new double[SAMPLES];
    Arrays.setAll(
        offered, i -> size() == 0 ? Double.NaN : scores[(int) ((long) i * size() / SAMPLES)]);
    double[] sample =
        Arrays.stream(allGather(communicator, offered))
            .filter(score -> !Double.isNaN(score))
            .sorted()
            .toArray();
    int[] starts = new int[ranks + 1];
    for (int rank = 1; rank < ranks && sample.length > 0; rank++) {
      double bound = sample[(int) ((long) rank * sample.length / ranks)];
      // Just above a score, so that its ties stay together.
      starts[rank] =
          floor(scores, Double.isInfinite(bound) ? bound : bound + ROUNDING * Math.abs(bound)) + 1;
    }
    starts[ranks] = size();
    return starts;
  }

  /** Every rank's values, in the order of the ranks. This is a collective call. */
  static double[] allGather(InternalCommunicator communicator, double... mine) {
    double[] all = new double[mine.length * communicator.size()];
    try (Tensor part = communicator.tensor(DataType.FLOAT64, mine.length);
        Tensor whole = communicator.tensor(DataType.FLOAT64, all.length)) {
      part.copyFrom(mine);
      communicator.allGather(part, whole);
      whole.copyTo(all);
    }
    return all;
  }

  private static boolean isTie(double lower, double higher) {
    return Double.compare(lower, higher) == 0 || higher - lower < ROUNDING * Math.abs(lower);
  }

  /** The index of the last score that is not above the given one, or -1. */
  private static int floor(double[] sorted, double score) {
    int found = Arrays.binarySearch(sorted, score);
    return found >= 0 ? found : -found - 2;
  }
}
