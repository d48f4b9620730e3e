package io.gradring.cli;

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

/** Data frames of a label and features. */
final class Labelled {
  private Labelled() {}

  /**
   * Each partition makes its own rows. {@code range} takes the first row's number, and that after
   * the last.
   */
  static Dataset<Row> rows(
      SparkSession spark,
      int count,
      int partitions,
      Function2<Integer, Integer, Iterator<Row>> range) {
    return frame(
        spark,
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(
                IntStream.range(0, partitions).boxed().collect(Collectors.toList()), partitions)
            .flatMap(
                part ->
                    range.call(
                        (int) ((long) count * part / partitions),
                        (int) (count * (part + 1L) / partitions))));
  }

  static Dataset<Row> frame(SparkSession spark, JavaRDD<Row> rows) {
    return spark.createDataFrame(
        rows,
        new StructType()
            .add("label", "double", false)
            .add("features", SQLDataTypes.VectorType(), false));
  }
}
