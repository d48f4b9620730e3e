package io.gradring.cli.io;

import java.util.Iterator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Builds data frames with the columns {@code label} and {@code features}. */
final class LabelledDataFrames {
  private static final StructType SCHEMA =
      new StructType()
          .add("label", "double", false)
          .add("features", SQLDataTypes.VectorType(), false);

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
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(
                IntStream.range(0, partitions).boxed().collect(Collectors.toList()), partitions)
            .flatMap(
                part ->
                    range.call(
                        (int) ((long) count * part / partitions),
                        (int) (count * (part + 1L) / partitions))),
        SCHEMA);
  }
}
