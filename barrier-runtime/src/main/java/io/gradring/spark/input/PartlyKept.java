package io.gradring.spark.input;

import io.gradring.spark.slots.PlacedRdd;
import io.gradring.spark.slots.Placement;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;

/** The input, of which some partitions come from a cached copy. The others are never cached. */
public final class PartlyKept<T> extends PlacedRdd<T, T> {
  private static final long serialVersionUID = 1;

  private final RDD<T> original;
  private final int stride;

  /**
   * {@code kept} caches {@code original}, and serves each partition at a multiple of the stride.
   */
  public PartlyKept(RDD<T> original, RDD<T> kept, int stride) {
    super(kept, partition -> Placement.locationsOf(kept, partition));
    this.original = original;
    this.stride = stride;
  }

  @Override
  public Partition[] getPartitions() {
    return input.partitions();
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition partition, TaskContext task) {
    return (partition.index() % stride == 0 ? input : original).iterator(partition, task);
  }
}
