package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Large models in a JVM of 512 MiB. */
@Tag("slow")
class SmallHeapIT {
  @Test
  void aModelThatCannotFitIsRefusedBeforeTrainingAndTheSessionGoesOn() {
    assertThat(
            outcomes(
                "1g",
                "20000000x2",
                "30000x1000",
                "perceptron:20000000",
                "3000000x2",
                "7000x1000",
                "perceptron:4000000"))
        .satisfiesExactly(
            line ->
                assertThat(line)
                    .matches(
                        "Cannot fit.*20000000 features need a heap of at least .* MiB for the 2"
                            + " workers.*spark.driver.memory.*"),
            line ->
                assertThat(line)
                    .matches(
                        "Cannot fit.*30000 features and 1000 classes need a heap of at least"
                            + " .*spark.driver.memory.*"),
            line ->
                assertThat(line)
                    .matches(
                        "Cannot fit.* weights need a heap of at least .* on the"
                            + " driver.*spark.driver.memory"),
            line -> assertThat(line).isEqualTo("fitted"),
            line -> assertThat(line).isEqualTo("fitted"),
            line -> assertThat(line).isEqualTo("fitted"));
  }

  @Test
  void aModelThatTheDriverWouldNotAcceptIsRefusedBeforeTraining() {
    assertThat(outcomes("1m", "200x1000"))
        .singleElement()
        .asString()
        .matches("Cannot fit.*a model of 1562.5 KiB.*spark.driver.maxResultSize");
  }

  /** Each argument is FEATURESxCLASSES, or perceptron:WEIGHTS. */
  public static void main(String[] shapes) throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.local(2)
                .set("spark.gradring.backend", "host")
                .set("spark.driver.maxResultSize", System.getProperty("resultSize")))) {
      for (String shape : shapes) {
        try {
          fit(spark, shape);
          System.out.println("fitted");
        } catch (RuntimeException e) {
          System.out.println(e.getMessage());
        }
      }
    }
  }

  private static void fit(SparkSession spark, String shape) {
    String[] words = shape.split("[x:]", -1);
    if (words[0].equals("perceptron")) {
      int width = (int) Math.sqrt(Integer.parseInt(words[1]));
      new MultilayerPerceptronClassifier()
          .setLayers(new int[] {width, width, 2})
          .setMaxIter(1)
          .fit(rows(spark, width, 2));
    } else {
      new LogisticRegression()
          .setMaxIter(1)
          .fit(rows(spark, Integer.parseInt(words[0]), Integer.parseInt(words[1])));
    }
  }

  private static Dataset<Row> rows(SparkSession spark, int features, int classes) {
    return Data.frame(
        spark,
        IntStream.range(0, Math.max(10, classes))
            .mapToObj(
                i ->
                    RowFactory.create(
                        (double) (i % classes),
                        Vectors.sparse(features, new int[] {i % features}, new double[] {1}),
                        1.0))
            .toList(),
        2);
  }

  private static List<String> outcomes(String resultSize, String... shapes) {
    List<String> line =
        Command.java(
            Project.classPath(),
            "-Xmx512m",
            "-XX:-UseSerialGC",
            "-XX:+UseG1GC",
            "-DresultSize=" + resultSize,
            SmallHeapIT.class.getName());
    line.addAll(List.of(shapes));
    return Command.run(line, Map.of()).output().lines().toList();
  }
}
