package io.gradring.cli.pipeline;

import java.io.IOException;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Prints what a saved pipeline makes of a CSV file, with no Gradring jar. */
final class PlainSparkPipeline {
  private PlainSparkPipeline() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.ui.enabled", "false")
            .getOrCreate()) {
      Dataset<Row> table =
          spark
              .read()
              .option("header", true)
              .option("multiLine", true)
              .option("escape", "\"")
              .csv(arguments[1]);
      for (Row row :
          PipelineModel.load(arguments[0])
              .transform(table)
              .select("prediction", "probability")
              .collectAsList()) {
        System.out.println(row.get(0) + " " + row.get(1));
      }
    }
  }
}
