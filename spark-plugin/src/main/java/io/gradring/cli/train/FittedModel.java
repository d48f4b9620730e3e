package io.gradring.cli.train;

import java.io.IOException;
import java.util.Map;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.sql.SparkSession;

/**
 * A model, and how its fit went.
 *
 * @param fields for the report, by their names in the JSON
 * @param loss the last epoch's mean or the last objective, or NaN if the fit has none
 */
record FittedModel(Model<?> model, Map<String, Object> fields, double loss) {
  /**
   * {@code history} begins before the first iteration. A closed-form solution takes none, and has
   * no loss.
   */
  static FittedModel ofHistory(Model<?> model, double[] history) {
    int iterations = history.length - 1;
    return new FittedModel(
        model, Map.of("iterations", iterations), iterations > 0 ? history[iterations] : Double.NaN);
  }

  void save(SparkSession spark, String folder) throws IOException {
    ((MLWritable) model).write().session(spark).save(folder);
  }
}
