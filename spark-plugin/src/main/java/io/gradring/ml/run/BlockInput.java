package io.gradring.ml.run;

import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.InputSize;
import io.gradring.spark.input.PartitionSizes;
import io.gradring.spark.input.PartlyKept;
import io.gradring.spark.input.RunInput;
import io.gradring.spark.slots.Placement;
import io.gradring.spark.slots.ScalaLists;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.Partition;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.rdd.PartitionPruningRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.execution.datasources.FilePartition;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.execution.datasources.PartitionedFile;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Function1;

/**
 * A run's input, packed into blocks, and what the driver can learn of its size. Each row is
 * computed once: the run reads the blocks that a sample has packed.
 */
public final class BlockInput implements AutoCloseable {
  public interface Measure extends Serializable {
    InputSize of(Object[] block) throws BadInputException;
  }

  private static final Logger LOG = LoggerFactory.getLogger(BlockInput.class);
  private static final int MAX_SAMPLED_PARTITIONS = 64;
  private static final long POLL_MILLIS = 200;

  private final Dataset<?> table;
  private final Measure measure;
  private JavaRDD<Object[]> blocks;
  private @Nullable JavaRDD<Object[]> kept;

  /** {@code blocks} has the partitions of {@code table}. */
  public BlockInput(Dataset<?> table, JavaRDD<Object[]> blocks, Measure measure) {
    this.table = table;
    this.blocks = blocks;
    this.measure = measure;
  }

  @Override
  public void close() {
    if (kept != null) {
      // Its own method would log under the name of its class, which is Gradring's.
      kept.context().unpersistRDD(kept.id(), false);
    }
  }

  int partitions() {
    return blocks.getNumPartitions();
  }

  RunInput<Object[]> asRunInput() {
    return RunInput.ofImmutable(blocks.context(), () -> blocks, fileSizes());
  }

  /**
   * Empty if Spark's statistics promise at least {@code plenty} bytes, or if a sample of the
   * partitions says little of the rest. The statistics know neither an RDD's size nor a vector's.
   */
  Optional<InputSize> estimate(long plenty, Runnable watch) {
    if (isLarge(plenty)) {
      return Optional.empty();
    }
    int stride = (partitions() - 1) / MAX_SAMPLED_PARTITIONS + 1;
    List<InputSize> sample = sample(stride, watch);
    InputSize sum = sample.stream().reduce(InputSize.EMPTY, InputSize::plus);
    long largest = sample.stream().mapToLong(InputSize::bytes).max().orElse(0);
    // Where one partition has most of the sample's rows, or none has any, others may hide more.
    boolean skewed = sample.size() < partitions() && 2 * largest >= sum.bytes();
    return skewed
        ? Optional.empty()
        : Optional.of(sum.times((double) partitions() / Math.max(1, sample.size())));
  }

  private boolean isLarge(long plenty) {
    LogicalPlan plan = source();
    double stored = 0;
    for (LogicalPlan leaf : ScalaLists.<LogicalPlan>call(plan, "collectLeaves")) {
      double bytes = leaf.stats().sizeInBytes().toDouble();
      stored += bytes < (double) plan.conf().defaultSizeInBytes() ? bytes : 0;
    }
    // A join multiplies the estimate, and a limit lowers it.
    return Math.min(stored, plan.stats().sizeInBytes().toDouble()) >= (double) plenty;
  }

  private List<InputSize> sample(int stride, Runnable watch) {
    JavaRDD<Object[]> cached =
        Placement.avoidingFullExecutors(blocks).persist(StorageLevel.MEMORY_AND_DISK());
    kept = cached;
    blocks = new PartlyKept<>(blocks.rdd(), cached.rdd(), stride).toJavaRDD();
    JavaRDD<Object[]> sampled =
        PartitionPruningRDD.create(
                cached.rdd(),
                (Function1<Object, Object> & Serializable) part -> (Integer) part % stride == 0)
            .toJavaRDD();
    return collect(sampled.mapPartitions(new Measuring(measure)), watch).stream()
        .map(encoded -> RecordCodec.decode(encoded, InputSize.class))
        .toList();
  }

  private record Measuring(Measure measure) implements FlatMapFunction<Iterator<Object[]>, byte[]> {
    @Override
    public Iterator<byte[]> call(Iterator<Object[]> blocks) {
      InputSize size = InputSize.EMPTY;
      try {
        while (blocks.hasNext()) {
          size = size.plus(measure.of(blocks.next()));
        }
      } catch (BadInputException ignored) {
        // The run meets the same block, and reports it.
      }
      return List.of(RecordCodec.encode(size)).iterator();
    }
  }

  /** The plan below its choice of columns, whose estimate takes every vector for a short one. */
  private LogicalPlan source() {
    LogicalPlan plan = table.queryExecution().optimizedPlan();
    while (plan instanceof Project project) {
      plan = project.child();
    }
    return plan;
  }

  /** Known only where every row of some files becomes a row of the input. */
  private PartitionSizes fileSizes() {
    Partition[] partitions = blocks.rdd().partitions();
    if (!(source() instanceof LogicalRelation)
        || !Arrays.stream(partitions).allMatch(FilePartition.class::isInstance)) {
      return PartitionSizes.UNKNOWN;
    }
    long[] bytes = new long[partitions.length];
    long largestSplit = 0;
    for (Partition partition : partitions) {
      for (PartitionedFile piece : ((FilePartition) partition).files()) {
        bytes[partition.index()] += piece.length();
        // A row group belongs to the piece that has its middle.
        largestSplit =
            Math.max(largestSplit, piece.length() < piece.fileSize() ? piece.fileSize() : 0);
      }
    }
    return new PartitionSizes(bytes, largestSplit);
  }

  /** Returns nothing if the input fails, which the fit then reports in its usual way. */
  private static List<byte[]> collect(JavaRDD<byte[]> sizes, Runnable watch) {
    JavaFutureAction<List<byte[]>> job = sizes.collectAsync();
    try {
      while (true) {
        try {
          return job.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
        } catch (TimeoutException stillRunning) {
          watch.run();
        }
      }
    } catch (ExecutionException e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      String text = String.valueOf(cause.getMessage());
      if (text.lines().limit(1).anyMatch(line -> line.contains("cancelled"))) {
        throw new GradringException("The fit ended while it sampled its input: " + text, cause);
      }
      LOG.debug("Cannot sample the input", cause);
      return List.of();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException("The fit was interrupted, and its job is cancelled", e);
    } finally {
      job.cancel(true);
    }
  }
}
