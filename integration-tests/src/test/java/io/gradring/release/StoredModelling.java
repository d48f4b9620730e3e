package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.CrossValidator;
import io.gradring.ml.GeneralizedLinearRegression;
import io.gradring.ml.KMeans;
import io.gradring.ml.LinearRegression;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.PCA;
import io.gradring.ml.run.task.FitPace;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/**
 * The estimators, checkpoints and tuner that 0.2.0 added. As in {@link Stored}, the data and the
 * parameters must stay.
 */
final class StoredModelling {
  private StoredModelling() {}

  static void write(SparkSession spark, Path folder) throws IOException {
    new Pipeline()
        .setStages(estimators().toArray(PipelineStage[]::new))
        .save(folder.resolve("estimators").toString());
    estimators().forEach(estimator -> Stored.fit(estimator, data(spark), folder.resolve("fits")));
    tuner().save(folder.resolve("tuner").toString());
  }

  static void check(SparkSession spark, Path stored, Path scratch) throws IOException {
    Path fits = scratch.resolve("old modelling");
    FileUtils.copyDirectory(stored.resolve("fits").toFile(), fits.toFile());
    PipelineStage[] loaded = Pipeline.load(stored.resolve("estimators").toString()).getStages();
    assertThat(loaded).hasSameSizeAs(estimators());
    assertThat(fits.toFile().list()).hasSameSizeAs(estimators());
    for (int i = 0; i < loaded.length; i++) {
      Estimator<?> estimator = (Estimator<?>) loaded[i];
      assertThat(Stored.fit(estimator, data(spark), fits))
          .as("%s", estimator)
          .containsExactly(
              Stored.fit(estimators().get(i), data(spark), scratch.resolve("new")), within(1e-5));
      assertThat(FitPace.of(estimator.fit(data(spark))).resumedAtStep())
          .as("%s", estimator)
          .isPositive();
    }
    assertThat(fits.toFile().list())
        .as("no fit began a folder of its own")
        .hasSameSizeAs(estimators());

    CrossValidator tuner = CrossValidator.load(stored.resolve("tuner").toString());
    assertThat(((LogisticRegression) tuner.getEstimator()).getNumWorkers()).isEqualTo(2);
    assertThat(tuner.fit(data(spark)).avgMetrics())
        .containsExactly(tuner().fit(data(spark)).avgMetrics(), within(1e-9));
  }

  private static List<Estimator<?>> estimators() {
    return List.of(
        new GeneralizedLinearRegression()
            .setFamily("poisson")
            .setMaxIter(3)
            .setCheckpointInterval(2),
        new KMeans().setK(3).setSeed(7).setMaxIter(3).setCheckpointInterval(1),
        new PCA().setK(1).setInputCol("wide").setOutputCol("components").setCheckpointInterval(2),
        new LinearRegression().setLoss("huber").setMaxIter(3).setCheckpointInterval(3),
        new LogisticRegression()
            .setMaxIter(5)
            .setUpperBoundsOnCoefficients(Matrices.dense(1, 3, new double[] {1, 1, 1})),
        Stored.miniBatches("adam")
            .setValidationIndicatorCol("held")
            .setRegParam(0.01)
            .setCheckpointInterval(4));
  }

  private static CrossValidator tuner() {
    LogisticRegression logistic = new LogisticRegression().setNumWorkers(2);
    return new CrossValidator()
        .setEstimator(logistic)
        .setSeed(7)
        .setEstimatorParamMaps(
            new ParamGridBuilder().addGrid(logistic.regParam(), new double[] {0.01, 1}).build())
        .setEvaluator(new BinaryClassificationEvaluator());
  }

  /** With a column that is wide enough for PCA to iterate. */
  private static Dataset<Row> data(SparkSession spark) {
    Dataset<Row> narrow = Stored.data(spark);
    return spark.createDataFrame(
        narrow
            .javaRDD()
            .map(
                row -> {
                  Vector x = row.getAs(1);
                  double[] wide =
                      IntStream.range(0, 2049)
                          .mapToDouble(i -> (i + 1) * (int) (8 * x.apply(i % 3)) % 13)
                          .toArray();
                  return RowFactory.create(row.get(0), x, Vectors.dense(wide), x.apply(1) == 0);
                }),
        narrow.schema().add("wide", SQLDataTypes.VectorType()).add("held", "boolean"));
  }
}
