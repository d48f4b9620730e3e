package io.gradring.cli.train;

import java.io.IOException;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.sql.SparkSession;

/** A model, and its objective after each epoch or iteration. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record FittedModel(PredictionModel<Vector, ?> model, double[] history) {
  void save(SparkSession spark, String folder) throws IOException {
    ((MLWritable) model).write().session(spark).save(folder);
  }
}
