package io.gradring.spark.input;

import io.gradring.spark.slots.RankProfile;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/** A run's rows, which each attempt shares out among the workers that it has. */
public final class RunInput<T> {
  private final SparkContext context;
  private final @Nullable Supplier<JavaRDD<T>> rows;
  private final boolean immutable;
  private final PartitionSizes sizes;

  private RunInput(
      SparkContext context,
      @Nullable Supplier<JavaRDD<T>> rows,
      boolean immutable,
      PartitionSizes sizes) {
    this.context = context;
    this.rows = rows;
    this.immutable = immutable;
    this.sizes = sizes;
  }

  /** The iterators may refill one object for every row. */
  public static <T> RunInput<T> of(SparkContext context, Supplier<JavaRDD<T>> rows) {
    return new RunInput<>(context, rows, false, PartitionSizes.UNKNOWN);
  }

  /** Takes large rows that never change once they are made. They move one at a time, uncopied. */
  public static <T> RunInput<T> ofImmutable(JavaRDD<T> rows) {
    return ofImmutable(rows.context(), () -> rows, PartitionSizes.UNKNOWN);
  }

  /** With the sizes of their partitions, they may not have to move at all. */
  public static <T> RunInput<T> ofImmutable(
      SparkContext context, Supplier<JavaRDD<T>> rows, PartitionSizes sizes) {
    return new RunInput<>(context, rows, true, sizes);
  }

  public static <T> RunInput<T> none(SparkContext context) {
    return new RunInput<>(context, null, true, PartitionSizes.UNKNOWN);
  }

  /**
   * Call it once the run has succeeded. Dynamic allocation keeps an executor for as long as it has
   * shuffle files.
   */
  public static void release(RDD<?> shares) {
    Repartitioner.deleteShuffle(shares);
  }

  public int partitions() {
    return rows == null ? 0 : rows.get().getNumPartitions();
  }

  public RDD<T> shares(int workers, RankProfile profile) {
    return rows == null
        ? JavaSparkContext.fromSparkContext(context).<T>parallelize(List.of(), workers).rdd()
        : Repartitioner.repartition(rows.get(), immutable, sizes, workers, profile).rdd();
  }
}
