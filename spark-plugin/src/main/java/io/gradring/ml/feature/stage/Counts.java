package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.ml.feature.column.Dictionary;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** How often each value of a dictionary occurs. */
final class Counts<V> {
  private final Dictionary<V> dictionary;
  private long[] counts = new long[0];

  Counts(Dictionary<V> dictionary) {
    this.dictionary = dictionary;
  }

  void add(int code, long times) {
    if (code >= counts.length) {
      counts = Arrays.copyOf(counts, Math.max(dictionary.size(), 2 * code));
    }
    counts[code] += times;
  }

  /**
   * The values that occur on any rank, with their counts. The ranks take turns, so that none holds
   * more than the result and one other's values. This is a collective call.
   */
  @SuppressWarnings("unchecked") // Every rank counts values of one type.
  List<Map.Entry<V, Long>> merge(Communicator communicator) throws BadInputException {
    int[] seen = IntStream.range(0, counts.length).filter(code -> counts[code] > 0).toArray();
    Object[] mine = {
      Arrays.stream(seen).mapToObj(dictionary::value).toArray(),
      Arrays.stream(seen).mapToLong(code -> counts[code]).toArray()
    };
    Counts<V> all = new Counts<>(new Dictionary<>(new Dictionary.Quota()));
    for (int rank = 0; rank < communicator.size(); rank++) {
      Object[] theirs = communicator.broadcastObject(mine, rank);
      Object[] values = (Object[]) theirs[0];
      for (int i = 0; i < values.length; i++) {
        all.add(all.dictionary.code((V) values[i]), ((long[]) theirs[1])[i]);
      }
    }
    return IntStream.range(0, all.dictionary.size())
        .mapToObj(code -> Map.entry(all.dictionary.value(code), all.counts[code]))
        .toList();
  }
}
