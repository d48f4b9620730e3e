package io.gradring.spark.input;

import io.gradring.spark.slots.Placement;
import io.gradring.spark.slots.RankProfile;
import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.ContextCleaner;
import org.apache.spark.Dependency;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Gives the input one partition for each worker. Rows go round-robin, and are shuffled in numbered
 * blocks, so that every run sees the same rows in the same order, which a plain repartition does
 * not.
 */
final class Repartitioner {
  private static final int ROWS_AT_ONCE = 1024;

  private Repartitioner() {}

  /**
   * With a partition for each worker, rows stay with it, also if they must be made on other
   * executors than the ranks'.
   */
  static <T> JavaRDD<T> repartition(
      JavaRDD<T> input, boolean immutable, PartitionSizes sizes, int workers, RankProfile profile) {
    List<RDD<?>> stage = stageOf(input.rdd());
    // Spark refuses a barrier stage with any RDD of another partition count, as in a union.
    boolean aligned = stage.stream().allMatch(rdd -> rdd.getNumPartitions() == workers);
    boolean apart =
        profile.hasOwnExecutors()
            || (profile.isOwn()
                && stage.stream().anyMatch(rdd -> rdd.getResourceProfile() != null));
    if (aligned && !apart) {
      return input;
    }
    // Ranks read their own files, unless the cluster has many more slots to read with.
    if (!apart
        && 2 * workers > Math.min(sizes.bytes().length, input.context().defaultParallelism())) {
      Optional<JavaRDD<T>> shares = sizes.concatenate(input, workers);
      if (shares.isPresent()) {
        return shares.get();
      }
    }
    JavaRDD<T> placed = Placement.avoidingFullExecutors(input);
    JavaRDD<T> rows = immutable ? placed : placed.mapPartitions(Repartitioner::copies);
    int spread = aligned ? 1 : workers;
    int rowsInBlock = immutable ? 1 : Math.max(1, ROWS_AT_ONCE / spread);
    return shuffle(
        rows, spread, rowsInBlock, aligned ? new ByPartition(workers) : new ByBlockNumber(workers));
  }

  /** Deletes the shuffle that made these shares. No job may be using it. */
  static void deleteShuffle(RDD<?> shares) {
    Option<ContextCleaner> cleaner = shares.context().cleaner();
    for (RDD<?> rdd : stageOf(shares)) {
      for (Dependency<?> dependency : ScalaLists.<Dependency<?>>call(rdd, "dependencies")) {
        if (dependency instanceof ShuffleDependency<?, ?, ?> shuffle
            && shuffle.partitioner() instanceof ByBlockNumber
            && cleaner.isDefined()) {
          cleaner.get().doCleanupShuffle(shuffle.shuffleId(), false);
        }
      }
    }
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
  private static <T> JavaRDD<T> shuffle(
      JavaRDD<T> input, int spread, int rowsInBlock, Partitioner ranks) {
    return input
        .mapPartitionsWithIndex(
            (partition, rows) -> new NumberedBlocks(partition, rows, spread, rowsInBlock), false)
        .mapToPair(block -> block)
        .repartitionAndSortWithinPartitions(ranks)
        .flatMap(block -> (Iterator<T>) Arrays.asList(block._2()).iterator());
  }

  /** The RDDs that Spark computes in one task with this one. */
  private static List<RDD<?>> stageOf(RDD<?> input) {
    Set<Integer> seen = new HashSet<>();
    List<RDD<?>> stage = new ArrayList<>(List.of(input));
    for (int next = 0; next < stage.size(); next++) {
      for (Dependency<?> dependency :
          ScalaLists.<Dependency<?>>call(stage.get(next), "dependencies")) {
        if (!(dependency instanceof ShuffleDependency) && seen.add(dependency.rdd().id())) {
          stage.add(dependency.rdd());
        }
      }
    }
    return stage;
  }

  private static final class ByPartition extends ByBlockNumber {
    private static final long serialVersionUID = 1;

    ByPartition(int workers) {
      super(workers);
    }

    @Override
    public int getPartition(Object number) {
      return (int) ((Long) number / NumberedBlocks.ROUNDS_OF_PARTITION);
    }
  }

  private static class ByBlockNumber extends Partitioner {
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
