package io.gradring.cli.io;

import java.io.IOException;
import org.apache.spark.sql.SparkSession;

/**
 * The part of reading a data set that needs executors, and so must wait until Spark has started.
 *
 * @param parsedBytes the size of the files that Spark's readers will parse
 */
public record TrainingDataReader(long parsedBytes, Step step) {
  public interface Step {
    TrainingData read(SparkSession spark) throws IOException;
  }

  public static TrainingDataReader of(TrainingData data) {
    return new TrainingDataReader(0, spark -> data);
  }
}
