package io.gradring.spark.executor;

import io.gradring.spark.rpc.AttemptSpec;
import io.gradring.spark.rpc.ClassTags;
import java.util.Iterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * The barrier stage: one task and one result for each rank. Unlike {@code mapPartitions}, it opens
 * the input only when the worker asks, so that a partition that is slow to load does not fail the
 * start.
 */
public final class RankRdd<T, R extends @Nullable Object> extends RDD<R> {
  private static final long serialVersionUID = 1;

  private final RDD<T> input;
  private final AttemptSpec spec;
  private final RankWorker<T, R> worker;

  public RankRdd(RDD<T> input, AttemptSpec spec, RankWorker<T, R> worker) {
    super(input, ClassTags.erased());
    this.input = input;
    this.spec = spec;
    this.worker = worker;
  }

  @Override
  public boolean isBarrier() {
    return true;
  }

  @Override
  public Partition[] getPartitions() {
    return input.partitions();
  }

  @Override
  public scala.collection.Iterator<R> compute(Partition partition, TaskContext task) {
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
    return scala.collection.Iterator$.MODULE$.single(new RankTask(spec, task).run(worker, rows));
  }
}
