package io.gradring.cli;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A data set with the columns {@code label} and {@code features}. */
interface TrainingData {
  enum Split {
    TRAIN,
    TEST
  }

  int columns();

  int classes();

  Dataset<Row> load(SparkSession spark, Split split, int partitions);
}
