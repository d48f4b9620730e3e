package io.gradring.examples;

import io.gradring.ml.LogisticRegression;
import java.io.IOException;
import java.util.List;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.HashingTF;
import org.apache.spark.ml.feature.Tokenizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** An ordinary Pipeline. Only the import of LogisticRegression is Gradring's. */
public final class TextPipeline {
  private TextPipeline() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("TextPipeline").getOrCreate()) {
      Dataset<Row> notes =
          spark.sql(
              """
              SELECT * FROM VALUES ('the sum was right', 1), ('quick and right', 1),
                ('the job hung', 0), ('slow and then it hung', 0) AS notes(text, label)
              """);
      PipelineStage[] stages = {
        new Tokenizer().setInputCol("text").setOutputCol("words"),
        new HashingTF().setInputCol("words").setOutputCol("features"),
        new LogisticRegression().setRegParam(0.01)
      };
      PipelineModel model = new Pipeline().setStages(stages).fit(notes);
      Dataset<Row> unseen =
          spark.createDataset(List.of("right again", "hung again"), Encoders.STRING()).toDF("text");
      System.out.println(model.transform(unseen).select("text", "prediction").collectAsList());
    }
  }
}
