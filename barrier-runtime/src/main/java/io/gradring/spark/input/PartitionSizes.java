package io.gradring.spark.input;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;

/**
 * The sizes of partitions that are computed with no shuffle.
 *
 * @param uncertain the largest file whose rows may lie in any of its partitions, or 0
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record PartitionSizes(long[] bytes, long uncertain) {
  public static final PartitionSizes UNKNOWN = new PartitionSizes(new long[0], 0);

  private static final double MAX_IMBALANCE = 1.15;

  /** The other ranks wait for the slowest reader, and that wait has a deadline. */
  private static final long MAX_BYTES_OF_RANK = 8L << 30;

  /** Gives each worker whole partitions. Empty if their shares would not be about equal. */
  public <T> Optional<JavaRDD<T>> concatenate(JavaRDD<T> input, int workers) {
    return deal(workers).map(shares -> new Concatenated<>(input.rdd(), shares).toJavaRDD());
  }

  private Optional<List<List<Integer>>> deal(int workers) {
    List<List<Integer>> shares =
        Stream.<List<Integer>>generate(ArrayList::new).limit(workers).toList();
    long[] loads = new long[workers];
    Queue<Integer> lightest =
        new PriorityQueue<>(
            Comparator.<Integer>comparingLong(rank -> loads[rank]).thenComparing(rank -> rank));
    IntStream.range(0, workers).forEach(lightest::add);
    IntStream.range(0, bytes.length)
        .boxed()
        .sorted(Comparator.comparingLong(partition -> -bytes[partition]))
        .forEach(
            partition -> {
              int rank = lightest.remove();
              loads[rank] += bytes[partition];
              shares.get(rank).add(partition);
              lightest.add(rank);
            });
    shares.forEach(Collections::sort);
    long mean = Arrays.stream(bytes).sum() / workers;
    return mean > 0
            && uncertain <= mean
            && Arrays.stream(loads)
                .allMatch(
                    load ->
                        load > 0
                            && load
                                <= Math.min(
                                    MAX_IMBALANCE * (double) mean, (double) MAX_BYTES_OF_RANK))
        ? Optional.of(shares)
        : Optional.empty();
  }
}
