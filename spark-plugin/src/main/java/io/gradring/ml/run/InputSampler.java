package io.gradring.ml.run;

import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.run.task.InputSize;
import io.gradring.spark.slots.Placement;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.PartitionPruningRDD;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Function1;

/**
 * Estimates a fit's input from the beginnings of some of its partitions, in one small job. Spark's
 * plan statistics would cost nothing, but they know neither an RDD's size nor a vector's.
 */
final class InputSampler {
  private static final Logger LOG = LoggerFactory.getLogger(InputSampler.class);
  private static final int MAX_PARTITIONS = 64;
  private static final long POLL_MILLIS = 200;

  private InputSampler() {}

  /** Empty if a partition has more than {@code maxBytes}, or the sample says little of the rest. */
  static Optional<InputSize> estimate(JavaRDD<Object[]> blocks, long maxBytes, Runnable watch) {
    int partitions = blocks.getNumPartitions();
    List<InputSize> sample =
        collect(
                Placement.avoidingFullExecutors(spread(blocks))
                    .mapPartitions(
                        part -> List.of(RecordCodec.encode(measure(part, maxBytes))).iterator()),
                watch)
            .stream()
            .map(encoded -> RecordCodec.decode(encoded, InputSize.class))
            .toList();
    InputSize sum = sample.stream().reduce(InputSize.EMPTY, InputSize::plus);
    long largest = sample.stream().mapToLong(InputSize::bytes).max().orElse(0);
    // Where one partition has most of the sample's rows, or none has any, others may hide more.
    boolean skewed = sample.size() < partitions && 2 * largest >= sum.bytes();
    return skewed || largest > maxBytes
        ? Optional.empty()
        : Optional.of(sum.times((double) partitions / Math.max(1, sample.size())));
  }

  private static JavaRDD<Object[]> spread(JavaRDD<Object[]> blocks) {
    int stride = (blocks.getNumPartitions() - 1) / MAX_PARTITIONS + 1;
    return stride == 1
        ? blocks
        : PartitionPruningRDD.create(
                blocks.rdd(),
                (Function1<Object, Object> & Serializable) part -> (Integer) part % stride == 0)
            .toJavaRDD();
  }

  private static InputSize measure(Iterator<Object[]> blocks, long maxBytes) {
    InputSize size = InputSize.EMPTY;
    try {
      while (size.bytes() <= maxBytes && blocks.hasNext()) {
        size = size.plus(InputSize.of(HeapBlock.fromArrays(blocks.next())));
      }
    } catch (BadInputException ignored) {
      // The fit meets the same row, and reports it.
    }
    return size;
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
