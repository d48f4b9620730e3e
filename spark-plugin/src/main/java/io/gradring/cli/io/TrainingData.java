package io.gradring.cli.io;

import io.gradring.cli.io.table.Columns;
import io.gradring.cli.io.table.Feature;
import java.util.List;
import java.util.OptionalDouble;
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

  /** The same labels, as the file spells them. */
  default List<String> classSpellings() {
    return classNames();
  }

  /** The columns of {@link #loadColumns}, but for the label. */
  default List<Feature> features() {
    return List.of(Feature.vector(columns()));
  }

  /** False for a feature that is a number, and the same in all rows. */
  default boolean varies(int feature) {
    return true;
  }

  /** The one number of a feature that is missing wherever it does not have that. */
  default OptionalDouble tick(int feature) {
    return OptionalDouble.empty();
  }

  default boolean hasTest() {
    return true;
  }

  Dataset<Row> load(SparkSession spark, Split split, int partitions);

  /**
   * Loads {@link Columns#LABEL}, and each of {@link #features} under its own name, for a pipeline.
   * Text is in lower case, and never null.
   */
  default Dataset<Row> loadColumns(SparkSession spark, Split split, int partitions) {
    return load(spark, split, partitions).withColumnRenamed("label", Columns.LABEL);
  }
}
