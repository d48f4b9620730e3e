package io.gradring.benchmarks.host;

import io.gradring.benchmarks.Svg;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** What compression and Adasum do to the test accuracy on Fashion-MNIST, over three seeds. */
public final class Accuracies {
  private static final List<String> VARIANTS =
      List.of(
          "--reduce average",
          "--compression float16",
          "--compression bfloat16",
          "--compression topk:0.01",
          "--compression threshold:0.002",
          "--compression partial:4",
          "--reduce adasum",
          "--optimizer sgd",
          "--optimizer sgd --reduce adasum");

  private Accuracies() {}

  public static void run(Path data, Path chart) throws IOException {
    try (SparkSession spark = Sessions.start(MllibComparison.executors())) {
      Files.writeString(
          chart,
          measure(Workloads.fashion(spark, data, "train"), Workloads.fashion(spark, data, "t10k"))
              .toString());
    }
  }

  /** The estimator as {@code gradring train} sets it up, with these flags. */
  private static MultilayerPerceptronClassifier estimator(String flags, int seed) {
    var estimator =
        new MultilayerPerceptronClassifier()
            .setLayers(new int[] {784, 128, 10})
            .setSolver("adam")
            .setMaxIter(40)
            .setSeed(seed);
    String[] words = flags.replace("--optimizer", "--solver").split(" ", -1);
    for (int i = 0; i < words.length; i += 2) {
      estimator.set(words[i].substring(2), words[i + 1]);
    }
    return estimator;
  }

  private static Svg measure(Dataset<Row> train, Dataset<Row> test) {
    Svg svg =
        new Svg(760, 110 + 28 * VARIANTS.size(), "Test accuracy on Fashion-MNIST, for three seeds");
    System.out.println(
        "| Flags | Test accuracy | Least and most | Beside averaging |\n|---|--:|--:|--:|");
    double plain = Double.NaN;
    int bottom = 60 + 28 * VARIANTS.size();
    for (int row = 0; row < VARIANTS.size(); row++) {
      List<Double> percents = new ArrayList<>();
      for (int seed = 1; seed <= 3; seed++) {
        Dataset<Row> predictions = estimator(VARIANTS.get(row), seed).fit(train).transform(test);
        percents.add(
            100
                * new MulticlassClassificationEvaluator()
                    .setMetricName("accuracy")
                    .evaluate(predictions));
      }
      var summary = percents.stream().mapToDouble(percent -> percent).summaryStatistics();
      if (row == 0) {
        plain = summary.getAverage();
        svg.add(
            "<rect x='%.1f' y='50' width='%.1f' height='%d' fill='#e8f0fe'/>",
            x(plain - 1), x(plain + 1) - x(plain - 1), bottom - 50);
        svg.add(
            "<text x='%.1f' y='%d' text-anchor='middle'>within one point of plain averaging</text>",
            x(plain), bottom + 38);
      }
      System.out.printf(
          Locale.ROOT,
          "| `%s` | %.2f%% | %.2f, %.2f | %+.2f |%n",
          VARIANTS.get(row),
          summary.getAverage(),
          summary.getMin(),
          summary.getMax(),
          summary.getAverage() - plain);
      int y = 70 + 28 * row;
      svg.add("<text x='250' y='%d' text-anchor='end'>%s</text>", y + 4, VARIANTS.get(row));
      percents.forEach(
          percent ->
              svg.add(
                  "<circle cx='%.1f' cy='%d' r='4' fill='#0b57d0' opacity='0.7'/>", x(percent), y));
    }
    for (int percent = 87; percent <= 91; percent++) {
      svg.add(
          "<path d='M%.1f 50V%d' stroke='#0002'/><text x='%.1f' y='%d'"
              + " text-anchor='middle'>%d%%</text>",
          x(percent), bottom, x(percent), bottom + 18, percent);
    }
    return svg;
  }

  private static double x(double percent) {
    return 280 + 110 * (percent - 87);
  }
}
