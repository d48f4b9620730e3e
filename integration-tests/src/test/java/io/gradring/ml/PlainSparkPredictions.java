package io.gradring.ml;

import io.gradring.ml.Data.Form;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.sql.SparkSession;

/** Runs in a JVM with no Gradring jar. It prints a line for each saved pipeline. */
public final class PlainSparkPredictions {
  private PlainSparkPredictions() {}

  public static void main(String[] folders) throws IOException {
    try (SparkSession spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate()) {
      for (String folder : folders) {
        try {
          System.out.println(of(PipelineModel.load(folder), spark));
        } catch (Exception e) {
          System.out.println(e);
        }
      }
    }
  }

  static List<String> inPlainSpark(String... folders) {
    List<String> line =
        Command.java(
            Project.sparkJars() + File.pathSeparator + Project.testClasses(),
            PlainSparkPredictions.class.getName());
    line.addAll(List.of(folders));
    return Command.run(line, Map.of()).output().lines().toList();
  }

  static String of(PipelineModel model, SparkSession spark) {
    return model
        .transform(Data.frame(spark, Data.rows(Form.MIXED, 2, 0, 2).subList(90, 110), 1))
        .selectExpr("a", "b", "c", "d")
        .collectAsList()
        .toString();
  }
}
