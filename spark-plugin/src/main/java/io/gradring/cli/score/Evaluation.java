package io.gradring.cli.score;

import io.gradring.cli.score.Score.Measure;
import io.gradring.ml.feature.FusedScan;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.VectorStruct;
import java.util.List;
import org.apache.commons.collections4.IteratorUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.util.StatCounter;

/** A model's scores on some rows, and what the user should know of them. */
public record Evaluation(List<Score> scores, List<String> warnings) {
  /** {@code data} has a label and features, in that order. */
  @SuppressWarnings("unchecked") // All of the command's models take vectors.
  public static Evaluation of(Model<?> model, Dataset<Row> data, List<String> classes) {
    if (model instanceof ClassificationModel<?, ?> classifier) {
      return ClassScores.of((ClassificationModel<Vector, ?>) classifier, data, classes);
    } else if (model instanceof KMeansModel clusters) {
      return of(ofClusters(clusters, data));
    } else if (model instanceof PCAModel pca) {
      return of(ofComponents(pca, data));
    }
    return of(ofRegression((PredictionModel<Vector, ?>) model, data));
  }

  /** The same as {@code javaRDD}, in less time. */
  static JavaRDD<Row> rowsOf(Dataset<Row> data) {
    return FusedScan.rows(data, 2)
        .mapPartitions(
            rows -> {
              VectorBuffer features = new VectorBuffer();
              return IteratorUtils.transformedIterator(
                  rows,
                  row -> {
                    features.read(row.getStruct(1, VectorStruct.FIELDS));
                    return RowFactory.create(row.getDouble(0), features.toVector());
                  });
            });
  }

  private static Evaluation of(Score score) {
    return new Evaluation(List.of(score), List.of());
  }

  private static Score ofRegression(PredictionModel<Vector, ?> model, Dataset<Row> data) {
    // Of each partition: its rows, their labels' mean and variance, and the sum of squared errors.
    List<double[]> parts =
        rowsOf(data)
            .mapPartitions(
                rows -> {
                  StatCounter labels = new StatCounter();
                  double errors = 0;
                  while (rows.hasNext()) {
                    Row row = rows.next();
                    labels.merge(row.getDouble(0));
                    errors += Math.pow(model.predict((Vector) row.get(1)) - row.getDouble(0), 2);
                  }
                  return (labels.count() == 0
                          ? List.<double[]>of()
                          : List.of(
                              new double[] {
                                labels.count(), labels.mean(), labels.variance(), errors
                              }))
                      .iterator();
                })
            .collect();
    double rows = parts.stream().mapToDouble(part -> part[0]).sum();
    double mean = parts.stream().mapToDouble(part -> part[0] * part[1]).sum() / rows;
    double variance =
        parts.stream().mapToDouble(part -> part[0] * (part[2] + Math.pow(part[1] - mean, 2))).sum()
            / rows;
    double errors = parts.stream().mapToDouble(part -> part[3]).sum() / rows;
    return new Score(Measure.RMSE, Math.sqrt(errors), Math.sqrt(variance), "always the mean");
  }

  private static Score ofClusters(KMeansModel model, Dataset<Row> data) {
    Vector[] centers = model.clusterCenters();
    double distance =
        rowsOf(data)
            .map(row -> (Vector) row.get(1))
            .mapToDouble(point -> Vectors.sqdist(point, centers[model.predict(point)]))
            .mean();
    return new Score(Measure.SQUARED_DISTANCE, distance, variance(data, "features"), "one cluster");
  }

  private static Score ofComponents(PCAModel model, Dataset<Row> data) {
    double whole = variance(data, "features");
    return new Score(
        Measure.EXPLAINED_VARIANCE,
        whole == 0 ? 1 : variance(model.transform(data), model.getOutputCol()) / whole,
        (double) model.getK() / model.pc().numRows(),
        "random directions");
  }

  /** The mean squared distance of a column's vectors from their mean. */
  private static double variance(Dataset<Row> data, String column) {
    Row found =
        data.select(Summarizer.metrics("variance", "count").summary(functions.col(column)))
            .first()
            .getStruct(0);
    return Vectors.norm((Vector) found.get(0), 1) * (1 - 1.0 / (double) found.getLong(1));
  }
}
