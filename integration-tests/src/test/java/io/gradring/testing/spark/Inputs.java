package io.gradring.testing.spark;

import io.gradring.Communicator;
import io.gradring.Op;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.SequenceFileOutputFormat;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** The numbers from 0, as rows of each kind that a worker's input can have. */
public enum Inputs {
  BOXED,
  REUSED_ARRAY,
  REUSED_OBJECT,
  REUSED_IN_PAIR,
  REUSED_IN_RECORD,
  REUSED_VECTOR,
  SEQUENCE_FILE,
  DATASET,
  UNION,
  COALESCED;

  /** A mutable row of a user's own class. */
  public static final class Reading implements Serializable {
    private static final long serialVersionUID = 1;
    long value;
  }

  @SuppressWarnings("ArrayRecordComponent") // Users write such rows.
  private record Sample(String key, int size, long[] values) implements Serializable {}

  /** Spark can shuffle Hadoop's rows only with Kryo, and records only without it. */
  public boolean suits(boolean kryo) {
    return this != (kryo ? REUSED_IN_RECORD : SEQUENCE_FILE);
  }

  public JavaRDD<?> of(SparkSession spark, int count, int partitions, Path scratch) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    JavaRDD<Long> numbers =
        context.parallelize(
            new ArrayList<>(LongStream.range(0, count).boxed().toList()), partitions);
    return switch (this) {
      case BOXED -> numbers;
      case REUSED_ARRAY ->
          numbers.mapPartitions(
              rows -> {
                long[] row = new long[1];
                return refilled(
                    rows,
                    n -> {
                      row[0] = n;
                      return row;
                    });
              });
      case REUSED_OBJECT ->
          numbers.mapPartitions(
              rows -> {
                Reading row = new Reading();
                return refilled(
                    rows,
                    n -> {
                      row.value = n;
                      return row;
                    });
              });
      case REUSED_IN_PAIR ->
          REUSED_ARRAY.of(spark, count, partitions, scratch).map(row -> new Tuple2<>("key", row));
      case REUSED_IN_RECORD ->
          REUSED_ARRAY
              .of(spark, count, partitions, scratch)
              .map(row -> new Sample("key", 1, (long[]) row));
      case REUSED_VECTOR ->
          numbers.mapPartitions(
              rows -> {
                double[] buffer = new double[1];
                return refilled(
                    rows,
                    n -> {
                      buffer[0] = (double) n;
                      return Vectors.dense(buffer);
                    });
              });
      case SEQUENCE_FILE -> {
        String file = scratch.resolve("numbers").toString();
        numbers
            .mapToPair(n -> new Tuple2<>(new Text("key"), new LongWritable(n)))
            .saveAsHadoopFile(file, Text.class, LongWritable.class, SequenceFileOutputFormat.class);
        yield context.sequenceFile(file, Text.class, LongWritable.class, 1).map(pair -> pair);
      }
      case DATASET -> spark.range(0, count, 1, partitions).toDF().javaRDD();
      case UNION -> numbers.filter(n -> n % 3 == 0).union(numbers.filter(n -> n % 3 != 0));
      case COALESCED -> REUSED_ARRAY.of(spark, count, 2 * partitions, scratch).coalesce(partitions);
    };
  }

  /** A worker: the count, the sum and the sum of squares of all ranks' rows. */
  public static <T> List<Long> moments(Communicator comm, Iterator<T> rows) {
    long[] sums = new long[3];
    rows.forEachRemaining(
        row -> {
          long n = number(row);
          sums[0]++;
          sums[1] += n;
          sums[2] += n * n;
        });
    comm.allReduce(sums, Op.SUM);
    return new ArrayList<>(Arrays.stream(sums).boxed().toList());
  }

  /** What {@link #moments} must give. */
  public static List<Long> expectedMoments(long count) {
    return List.of(count, count * (count - 1) / 2, count * (count - 1) * (2 * count - 1) / 6);
  }

  public static <A, B> Iterator<B> refilled(Iterator<A> rows, Function<A, B> fill) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public B next() {
        return fill.apply(rows.next());
      }
    };
  }

  private static long number(Object row) {
    if (row instanceof long[] array) {
      return array[0];
    } else if (row instanceof Reading reading) {
      return reading.value;
    } else if (row instanceof Sample sample) {
      return sample.values()[0];
    } else if (row instanceof Tuple2<?, ?> pair) {
      return number(pair._2());
    } else if (row instanceof Vector vector) {
      return (long) vector.apply(0);
    } else if (row instanceof LongWritable writable) {
      return writable.get();
    }
    return row instanceof Row fields ? fields.getLong(0) : (Long) row;
  }
}
