package io.gradring.cli.io;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A data set with the columns {@code label} and {@code features}. */
public interface TrainingData {
  enum Split {
    TRAIN,
    TEST
  }

  int columns();

  int classes();

  /** The label that each class stands for. */
  default List<String> classNames() {
    return IntStream.range(0, classes()).mapToObj(Integer::toString).toList();
  }

  /** The number of rows in the training split. */
  long rows();

  default boolean hasTest() {
    return true;
  }

  Dataset<Row> load(SparkSession spark, Split split, int partitions);
}
