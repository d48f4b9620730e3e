package io.gradring.spark.slots;

import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ExecutorCacheTaskLocation;
import org.apache.spark.scheduler.TaskLocation;

/** Keeps tasks near their data where there is room, so that none waits out spark.locality.wait. */
public final class Placement {
  private Placement() {}

  /**
   * Places ranks, which all need a slot at once. One with none near its data goes where an {@code
   * earlier} attempt ran, or else anywhere.
   */
  public static IntFunction<List<String>> ofRanks(
      RDD<?> input, RankProfile profile, List<TaskLocation> earlier) {
    // Spark first asks as it submits the stage, when the input's own stages have ended.
    Supplier<List<List<String>>> plan =
        once(
            () -> {
              FreeSlots free = FreeSlots.of(input.context(), profile);
              return IntStream.range(0, input.getNumPartitions())
                  .mapToObj(
                      rank ->
                          Stream.concat(preferred(input, rank).stream(), earlier.stream())
                              .filter(free::take)
                              .limit(1)
                              .map(Object::toString)
                              .toList())
                  .toList();
            });
    return rank -> rank < plan.get().size() ? plan.get().get(rank) : List.of();
  }

  /**
   * For tasks that can take turns. They leave their cache only if its executor is full and another
   * is not.
   */
  public static <T> JavaRDD<T> avoidingFullExecutors(JavaRDD<T> rows) {
    RDD<T> input = rows.rdd();
    Supplier<FreeSlots> free =
        once(() -> FreeSlots.of(input.context(), RankProfile.ofAnyTask(input.context())));
    IntFunction<List<String>> locations =
        partition ->
            preferred(input, partition).stream()
                .filter(
                    location ->
                        !(location instanceof ExecutorCacheTaskLocation cache
                            && free.get().isFull(cache.executorId())
                            && free.get().total() > 0))
                .map(Object::toString)
                .toList();
    return new Unchanged<>(input, locations).toJavaRDD();
  }

  /** Where Spark would run a partition's task. */
  public static List<String> locationsOf(RDD<?> input, int partition) {
    return preferred(input, partition).stream().map(Object::toString).toList();
  }

  private static List<TaskLocation> preferred(RDD<?> input, int partition) {
    return ScalaLists.call(input.context(), "getPreferredLocs", input, partition);
  }

  private static <V> Supplier<V> once(Supplier<V> compute) {
    AtomicReference<V> value = new AtomicReference<>();
    return () -> value.updateAndGet(known -> known == null ? compute.get() : known);
  }

  private static final class Unchanged<T> extends PlacedRdd<T, T> {
    private static final long serialVersionUID = 1;

    Unchanged(RDD<T> input, IntFunction<List<String>> locations) {
      super(input, locations);
    }

    @Override
    public Partition[] getPartitions() {
      return input.partitions();
    }

    @Override
    public scala.collection.Iterator<T> compute(Partition partition, TaskContext task) {
      return input.iterator(partition, task);
    }
  }
}
