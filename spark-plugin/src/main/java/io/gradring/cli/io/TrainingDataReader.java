package io.gradring.cli.io;

import java.io.IOException;
import org.apache.spark.sql.SparkSession;

/**
 * The part of reading a data set that needs executors, and so must wait until Spark has started.
 */
public interface TrainingDataReader {
  TrainingData read(SparkSession spark) throws IOException;
}
