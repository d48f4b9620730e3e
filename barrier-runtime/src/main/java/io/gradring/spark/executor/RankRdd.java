package io.gradring.spark.executor;

import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.Scheduling;
import io.gradring.spark.slots.PlacedRdd;
import java.util.Iterator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * An attempt's stage: one task and one result for each rank. Unlike {@code mapPartitions}, it opens
 * the input only when the worker asks, so that a partition that is slow to load does not fail the
 * start.
 */
public final class RankRdd<T, R extends @Nullable Object> extends PlacedRdd<T, R> {
  private static final long serialVersionUID = 1;

  record Padding(int index) implements Partition {
    /** Scala's compiler would add it. */
    public boolean org$apache$spark$Partition$$super$equals(Object other) {
      return equals(other);
    }
  }

  private final AttemptSpec spec;
  private final RankWorker<T, R> worker;

  public RankRdd(
      RDD<T> input,
      AttemptSpec spec,
      RankWorker<T, R> worker,
      IntFunction<List<String>> locations) {
    super(input, locations);
    this.spec = spec;
    this.worker = worker;
  }

  @Override
  public boolean isBarrier() {
    return spec.scheduling() == Scheduling.BARRIER;
  }

  /**
   * Dynamic allocation may start executors for only a share of the tasks. Empty tasks then make up
   * the number.
   */
  @Override
  public Partition[] getPartitions() {
    double share =
        isBarrier()
            ? 1
            : context().conf().getDouble("spark.dynamicAllocation.executorAllocationRatio", 1);
    Partition[] ranks = input.partitions();
    return IntStream.range(0, (int) Math.ceil(ranks.length / share))
        .mapToObj(index -> index < ranks.length ? ranks[index] : new Padding(index))
        .toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<R> compute(Partition partition, TaskContext task) {
    if (partition instanceof Padding) {
      return scala.collection.Iterator$.MODULE$.empty();
    }
    RankTask rank = SparkLinkage.call("run a rank", () -> new RankTask(spec, task));
    if (!isBarrier()) {
      rank.claimRank();
    }
    if (spec.scheduling() == Scheduling.PROBE) {
      return scala.collection.Iterator$.MODULE$.empty();
    }
    Iterator<T> rows =
        new Iterator<>() {
          private scala.collection.@Nullable Iterator<T> opened;

          @Override
          public boolean hasNext() {
            return open().hasNext();
          }

          @Override
          public T next() {
            return open().next();
          }

          private scala.collection.Iterator<T> open() {
            if (opened == null) {
              opened = input.iterator(partition, task);
            }
            return opened;
          }
        };
    return scala.collection.Iterator$.MODULE$.single(
        SparkLinkage.call("run a rank", () -> rank.run(worker, rows)));
  }
}
