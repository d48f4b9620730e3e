package io.gradring.spark;

import io.gradring.GradringException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;

/**
 * Gives the input one partition for each worker. Rows are dealt in turn and shuffled in numbered
 * blocks, so that every run sees the same rows in the same order, which a plain repartition does
 * not.
 */
final class Dealer {
  private static final int ROWS_AT_ONCE = 1024;

  private Dealer() {}

  static <T> JavaRDD<T> deal(JavaRDD<T> input, int workers) {
    return deal(input, workers, Math.max(1, ROWS_AT_ONCE / workers));
  }

  @SuppressWarnings("unchecked") // A block holds only rows of the input.
  static <T> JavaRDD<T> deal(JavaRDD<T> input, int workers, int rowsInBlock) {
    if (fitsBarrierStage(input.rdd(), workers)) {
      return input;
    }
    return input
        .mapPartitionsWithIndex(
            (partition, rows) -> new Blocks(partition, rows, workers, rowsInBlock), false)
        .mapToPair(block -> block)
        .repartitionAndSortWithinPartitions(new ByBlockNumber(workers))
        .flatMap(block -> (Iterator<T>) Arrays.asList(block._2()).iterator());
  }

  /** Spark refuses a barrier stage with any RDD of another partition count, as in a union. */
  private static boolean fitsBarrierStage(RDD<?> input, int workers) {
    Set<Integer> seen = new HashSet<>();
    Deque<RDD<?>> stage = new ArrayDeque<>(List.of(input));
    while (!stage.isEmpty()) {
      RDD<?> rdd = stage.remove();
      if (rdd.getNumPartitions() != workers) {
        return false;
      }
      for (var dependencies = dependencies(rdd).iterator(); dependencies.hasNext(); ) {
        Dependency<?> dependency = dependencies.next();
        if (!(dependency instanceof ShuffleDependency) && seen.add(dependency.rdd().id())) {
          stage.add(dependency.rdd());
        }
      }
    }
    return true;
  }

  /** By name, because the method returns another type under each of Scala 2.12 and 2.13. */
  @SuppressWarnings("unchecked")
  private static scala.collection.Iterable<Dependency<?>> dependencies(RDD<?> rdd) {
    try {
      return (scala.collection.Iterable<Dependency<?>>)
          RDD.class.getMethod("dependencies").invoke(rdd);
    } catch (InvocationTargetException e) {
      throw new GradringException("Cannot read the input's lineage: " + e.getCause(), e);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("This Spark's RDDs have no dependencies", e);
    }
  }

  /** Numbers a partition's blocks so that they sort in order and the remainder names the worker. */
  private static final class Blocks implements Iterator<Tuple2<Long, Object[]>> {
    private final Iterator<?> rows;
    private final int workers;
    private final int rowsInBlock;
    private final List<Object> dealt = new ArrayList<>();
    private long number;
    private int hand;

    Blocks(int partition, Iterator<?> rows, int workers, int rowsInBlock) {
      this.rowsInBlock = rowsInBlock;
      this.rows = rows;
      this.workers = workers;
      // Each partition begins with another worker, so that the odd rows spread out.
      this.number = (long) partition * workers * (1L << 28) + partition % workers;
    }

    @Override
    public boolean hasNext() {
      return hand > 0 || rows.hasNext();
    }

    @Override
    public Tuple2<Long, Object[]> next() {
      if (hand == 0) {
        dealt.clear();
        while (dealt.size() < rowsInBlock * workers && rows.hasNext()) {
          dealt.add(rows.next());
        }
      }
      Object[] block =
          IntStream.iterate(hand, i -> i < dealt.size(), i -> i + workers)
              .mapToObj(dealt::get)
              .toArray();
      hand = (hand + 1) % workers;
      return new Tuple2<>(number++, block);
    }
  }

  private static final class ByBlockNumber extends Partitioner {
    private static final long serialVersionUID = 1;

    private final int workers;

    ByBlockNumber(int workers) {
      this.workers = workers;
    }

    @Override
    public int numPartitions() {
      return workers;
    }

    @Override
    public int getPartition(Object number) {
      return (int) ((Long) number % workers);
    }
  }
}
