package io.gradring.ml;

import io.gradring.ml.Data.Form;
import java.io.IOException;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.sql.SparkSession;

/** Runs in a JVM with no Gradring jar. */
public final class PlainSparkPredictions {
  private PlainSparkPredictions() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate()) {
      System.out.println(of(PipelineModel.load(arguments[0]), spark));
    }
  }

  static String of(PipelineModel model, SparkSession spark) {
    return model
        .transform(Data.frame(spark, Data.rows(Form.MIXED, 2, 0, 2).subList(90, 110), 1))
        .selectExpr("a", "b", "c", "d")
        .collectAsList()
        .toString();
  }
}
