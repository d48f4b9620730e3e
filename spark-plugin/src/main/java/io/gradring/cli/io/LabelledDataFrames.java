package io.gradring.cli.io;

import java.util.Iterator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Builds data frames with the columns {@code label} and {@code features}. */
public final class LabelledDataFrames {
  private LabelledDataFrames() {}

  /**
   * Each partition makes its own rows by calling {@code range} with its start (inclusive) and end
   * (exclusive).
   */
  static Dataset<Row> rows(
      SparkSession spark,
      int count,
      int partitions,
      Function2<Integer, Integer, Iterator<Row>> range) {
    return frame(
        spark,
        partitionIndices(spark, partitions)
            .flatMap(
                part ->
                    range.call(
                        (int) ((long) count * part / partitions),
                        (int) (count * (part + 1L) / partitions))));
  }

  public static Dataset<Row> frame(SparkSession spark, JavaRDD<Row> rows) {
    return spark.createDataFrame(
        rows,
        new StructType()
            .add("label", "double", false)
            .add("features", SQLDataTypes.VectorType(), false));
  }

  /** The numbers from 0 to {@code count - 1}, each in a partition of its own. */
  public static JavaRDD<Integer> partitionIndices(SparkSession spark, int count) {
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(
            IntStream.range(0, count).boxed().collect(Collectors.toList()), Math.max(1, count));
  }
}
