package io.gradring.spark.driver;

import io.gradring.GradringException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import org.apache.spark.Dependency;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * Gives the input one partition for each worker. Rows go round-robin, and are shuffled in numbered
 * blocks, so that every run sees the same rows in the same order, which a plain repartition does
 * not.
 */
public final class Repartitioner {
  private static final int ROWS_AT_ONCE = 1024;

  private Repartitioner() {}

  /** The input's iterators may refill one object for every row. */
  public static <T> JavaRDD<T> repartition(JavaRDD<T> input, int workers) {
    return fitsBarrierStage(input.rdd(), workers)
        ? input
        : shuffle(
            input.mapPartitions(Repartitioner::copies),
            workers,
            Math.max(1, ROWS_AT_ONCE / workers));
  }

  /** For large rows that nothing changes once they are made. They move one at a time, uncopied. */
  public static <T> JavaRDD<T> repartitionImmutable(JavaRDD<T> input, int workers) {
    return fitsBarrierStage(input.rdd(), workers) ? input : shuffle(input, workers, 1);
  }

  private static <T extends @Nullable Object> Iterator<T> copies(Iterator<T> rows) {
    RowCopier copier = new RowCopier(SparkEnv.get().serializer().newInstance());
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public T next() {
        return copier.copy(rows.next());
      }
    };
  }

  @SuppressWarnings("unchecked") // A block holds only rows of the input.
  private static <T> JavaRDD<T> shuffle(JavaRDD<T> input, int workers, int rowsInBlock) {
    return input
        .mapPartitionsWithIndex(
            (partition, rows) -> new NumberedBlocks(partition, rows, workers, rowsInBlock), false)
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
