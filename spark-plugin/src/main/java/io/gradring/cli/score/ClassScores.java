package io.gradring.cli.score;

import io.gradring.cli.io.table.Place;
import io.gradring.cli.score.Score.Measure;
import io.gradring.ml.score.CurveArea;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Scores a classifier in one pass. */
final class ClassScores {
  private static final double MIN_PROBABILITY = 1e-15;

  /**
   * The driver gets about this many margins of each class for the AUC, which is exact for fewer
   * rows.
   */
  private static final int MARGINS = 1 << 17;

  private static final int MIN_MARGINS_OF_A_PARTITION = 1 << 10;

  // What a partition returns: plain arrays, which any serializer takes.
  private static final int LABELS = 0;
  private static final int PREDICTIONS = 1;
  private static final int RIGHT_AND_LOSS = 2;
  private static final int MARGINS_OF_CLASS = 3;

  private ClassScores() {}

  static Evaluation of(
      ClassificationModel<Vector, ?> model, Dataset<Row> data, List<String> classes) {
    JavaRDD<Row> rows = Evaluation.rowsOf(data);
    int kept = Math.max(MIN_MARGINS_OF_A_PARTITION, MARGINS / rows.getNumPartitions());
    int count = classes.size();
    List<double[][]> parts =
        rows.mapPartitions(part -> List.<double[][]>of(count(model, part, count, kept)).iterator())
            .collect();
    double[] labels = sum(parts, LABELS);
    double[] predictions = sum(parts, PREDICTIONS);
    double[] rightAndLoss = sum(parts, RIGHT_AND_LOSS);
    double all = Arrays.stream(labels).sum();
    int common = Vectors.dense(labels).argmax();

    List<Score> scores = new ArrayList<>();
    scores.add(
        new Score(
            Measure.ACCURACY,
            rightAndLoss[0] / all,
            labels[common] / all,
            "always " + Place.quote(classes.get(common))));
    if (count == 2 && labels[common] < all) {
      scores.add(new Score(Measure.AUC, areaUnderCurve(parts), 0.5, "chance"));
    }
    if (model instanceof ProbabilisticClassificationModel) {
      double entropy =
          Arrays.stream(labels)
              .filter(size -> size > 0)
              .map(size -> size * Math.log(all / size))
              .sum();
      scores.add(
          new Score(Measure.LOG_LOSS, rightAndLoss[1] / all, entropy / all, "the classes' shares"));
    }

    int predicted = Vectors.dense(predictions).argmax();
    return new Evaluation(
        scores,
        predictions[predicted] < all || labels[predicted] == all
            ? List.of()
            : List.of(
                "The model predicts "
                    + Place.quote(classes.get(predicted))
                    + " for every row, so its accuracy is only that class's share. Go by the other"
                    + " scores, and if they beat their baselines, choose a threshold of your own"));
  }

  private static double[][] count(
      ClassificationModel<Vector, ?> model, Iterator<Row> rows, int classes, int kept) {
    double[] labels = new double[classes];
    double[] predictions = new double[classes];
    double[] rightAndLoss = new double[2];
    List<DoubleStream.Builder> margins = List.of(DoubleStream.builder(), DoubleStream.builder());
    rows.forEachRemaining(
        row -> {
          int label = (int) row.getDouble(0);
          Vector raw = model.predictRaw((Vector) row.get(1));
          if (model instanceof DecisionTreeClassificationModel tree) {
            // Its raw scores are a leaf's counts, which say more of the leaf's size than of the
            // class.
            tree.raw2probabilityInPlace(raw);
          }
          int prediction = raw.argmax();
          labels[label]++;
          predictions[prediction]++;
          rightAndLoss[0] += prediction == label ? 1 : 0;
          if (classes == 2) {
            margins.get(label).add(raw.apply(1) - raw.apply(0));
          }
          if (model instanceof ProbabilisticClassificationModel<Vector, ?> classifier) {
            rightAndLoss[1] -=
                Math.log(
                    Math.max(MIN_PROBABILITY, classifier.raw2probabilityInPlace(raw).apply(label)));
          }
        });
    return new double[][] {
      labels,
      predictions,
      rightAndLoss,
      quantiles(margins.get(0), kept),
      quantiles(margins.get(1), kept)
    };
  }

  private static double[] quantiles(DoubleStream.Builder values, int most) {
    double[] sorted = values.build().sorted().toArray();
    int kept = Math.min(most, sorted.length);
    return IntStream.range(0, kept)
        .mapToDouble(i -> sorted[(int) ((i + 0.5) * sorted.length / kept)])
        .toArray();
  }

  private static double[] sum(List<double[][]> parts, int index) {
    double[] sums = new double[parts.get(0)[index].length];
    parts.forEach(part -> Arrays.setAll(sums, i -> sums[i] + part[index][i]));
    return sums;
  }

  /** Each margin that was kept stands for an equal share of its partition's rows of its class. */
  private static double areaUnderCurve(List<double[][]> parts) {
    List<double[]> rows = new ArrayList<>();
    for (double[][] part : parts) {
      for (int label = 0; label < 2; label++) {
        double[] margins = part[MARGINS_OF_CLASS + label];
        double weight = part[LABELS][label] / margins.length;
        for (double margin : margins) {
          // A negative zero would sort apart from zero.
          rows.add(new double[] {margin + 0.0, label * weight, (1 - label) * weight});
        }
      }
    }
    IntFunction<double[]> column = at -> rows.stream().mapToDouble(row -> row[at]).toArray();
    return CurveArea.underRoc(column.apply(0), column.apply(1), column.apply(2));
  }
}
