package io.gradring.spark.input;

import io.gradring.spark.slots.PlacedRdd;
import io.gradring.spark.slots.Placement;
import io.gradring.spark.slots.ScalaLists;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;

/**
 * Reads several of the input's partitions in each of its own. Spark refuses {@code coalesce} in a
 * barrier stage, so this declares no parent, and its input must need no shuffle.
 */
final class Concatenated<T> extends PlacedRdd<T, T> {
  private static final long serialVersionUID = 1;

  record Share(int index, List<Partition> parts) implements Partition {
    /** Scala's compiler would add it. */
    public boolean org$apache$spark$Partition$$super$equals(Object other) {
      return equals(other);
    }
  }

  private final transient List<List<Integer>> shares;

  Concatenated(RDD<T> input, List<List<Integer>> shares) {
    super(input, rank -> Placement.locationsOf(input, shares.get(rank).get(0)));
    this.shares = shares;
  }

  @Override
  public scala.collection.immutable.Seq<Dependency<?>> getDependencies() {
    return ScalaLists.of(List.of());
  }

  @Override
  public Partition[] getPartitions() {
    Partition[] parts = input.partitions();
    return IntStream.range(0, shares.size())
        .mapToObj(rank -> new Share(rank, shares.get(rank).stream().map(i -> parts[i]).toList()))
        .toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition share, TaskContext task) {
    Iterator<Partition> parts = ((Share) share).parts.iterator();
    return new scala.collection.AbstractIterator<T>() {
      private scala.collection.Iterator<T> rows = scala.collection.Iterator$.MODULE$.empty();

      @Override
      public boolean hasNext() {
        while (!rows.hasNext() && parts.hasNext()) {
          rows = input.iterator(parts.next(), task);
        }
        return rows.hasNext();
      }

      @Override
      public T next() {
        hasNext();
        return rows.next();
      }
    };
  }
}
