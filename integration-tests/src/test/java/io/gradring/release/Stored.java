package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.CustomRegression;
import io.gradring.ml.CustomRegressionModel;
import io.gradring.ml.LinearRegression;
import io.gradring.ml.LinearSVC;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.Loss;
import io.gradring.ml.MultilayerPerceptronClassifier;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** What users store. A release wrote it once, so the data and the parameters here must stay. */
final class Stored {
  /** Saved files name this class. */
  record Squared(double scale) implements Loss {
    @Override
    public void evaluate(double[] margins, double[] labels, double[] losses, double[] slopes) {
      Arrays.setAll(losses, i -> scale * (margins[i] - labels[i]) * (margins[i] - labels[i]));
      Arrays.setAll(slopes, i -> 2 * scale * (margins[i] - labels[i]));
    }
  }

  private Stored() {}

  /** Writes a new folder of them. */
  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark =
        Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"))) {
      new Pipeline()
          .setStages(estimators().toArray(PipelineStage[]::new))
          .save(arguments[0] + "/estimators");
      custom().fit(data(spark)).save(arguments[0] + "/model");
      estimators().forEach(estimator -> fit(estimator, data(spark), Path.of(arguments[0], "fits")));
      StoredModelling.write(spark, Path.of(arguments[0], "modelling"));
      StoredTrees.write(spark, Path.of(arguments[0], "trees"));
    }
    StoredPipeline.write(Path.of(arguments[0], "pipeline"));
    StoredPipeline.writeForLibsvm(Path.of(arguments[0], "libsvm-pipeline"));
  }

  /** Everything in {@code stored} must give what a new estimator gives. */
  static void check(SparkSession spark, Path stored, Path scratch) throws IOException {
    CustomRegressionModel model = CustomRegressionModel.load(stored.resolve("model").toString());
    assertThat(model.getLoss()).isEqualTo(new Squared(1.5));
    assertThat(weights(model).toArray())
        .containsExactly(weights(custom().fit(data(spark))).toArray(), within(1e-9));

    Path fits = scratch.resolve("old");
    FileUtils.copyDirectory(stored.resolve("fits").toFile(), fits.toFile());
    PipelineStage[] loaded = Pipeline.load(stored.resolve("estimators").toString()).getStages();
    assertThat(loaded).hasSameSizeAs(estimators());
    for (int i = 0; i < loaded.length; i++) {
      double[] afresh = fit(estimators().get(i), data(spark), scratch.resolve("new"));
      assertThat(fit((Estimator<?>) loaded[i], data(spark), fits))
          .as("%s", loaded[i])
          .containsExactly(afresh, within(1e-5));
    }
    assertThat(checkpoints(fits))
        .as("every fit resumed, so none saved")
        .isEqualTo(checkpoints(stored.resolve("fits")));
  }

  static Dataset<Row> data(SparkSession spark) {
    List<Row> rows =
        IntStream.range(0, 40)
            .mapToObj(
                i ->
                    RowFactory.create(
                        i % 7 + i % 3 > 4 ? 1.0 : 0.0,
                        Vectors.dense(i % 7 / 4.0, i % 5 / 2.0, i * i % 11 / 8.0)))
            .toList();
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, 2),
        new StructType().add("label", "double").add("features", SQLDataTypes.VectorType()));
  }

  /** L-BFGS saves at its end. Mini-batches save at step 5 of 8, so the rest needs their state. */
  static List<Estimator<?>> estimators() {
    return List.of(
        new LogisticRegression().setRegParam(0.01).setMaxIter(5),
        new LinearRegression()
            .setRegParam(0.01)
            .setSolver("l-bfgs")
            .setMaxIter(3)
            .setCheckpointInterval(3),
        new LinearSVC().setRegParam(0.01).setMaxIter(5),
        custom().setCheckpointInterval(3),
        perceptron().setMaxIter(5),
        miniBatches("adam"),
        miniBatches("adam").setReduce("adasum"),
        miniBatches("sgd").setCompression("topk:0.5"),
        miniBatches("sgd").setCompression("partial:2"));
  }

  private static CustomRegression custom() {
    return new CustomRegression().setLoss(new Squared(1.5)).setMaxIter(3).setNumWorkers(2);
  }

  private static MultilayerPerceptronClassifier perceptron() {
    return new MultilayerPerceptronClassifier().setLayers(new int[] {3, 4, 2}).setSeed(7);
  }

  static MultilayerPerceptronClassifier miniBatches(String solver) {
    return perceptron().setSolver(solver).setBatchSize(10).setMaxIter(2);
  }

  static double[] fit(Estimator<?> estimator, Dataset<Row> data, Path checkpoints) {
    estimator.set("numWorkers", 2);
    estimator.set("checkpointDir", checkpoints.toString());
    if (!estimator.isSet(estimator.getParam("checkpointInterval"))) {
      estimator.set("checkpointInterval", 5);
    }
    return weights(estimator.fit(data)).toArray();
  }

  private static Vector weights(Model<?> model) {
    if (model instanceof LogisticRegressionModel logistic) {
      return logistic.coefficients();
    } else if (model instanceof LinearRegressionModel linear) {
      return linear.coefficients();
    } else if (model instanceof LinearSVCModel svc) {
      return svc.coefficients();
    } else if (model instanceof CustomRegressionModel custom) {
      return custom.coefficients();
    } else if (model instanceof GeneralizedLinearRegressionModel glm) {
      return glm.coefficients();
    } else if (model instanceof KMeansModel clusters) {
      return clusters.clusterCenters()[0];
    } else if (model instanceof PCAModel pca) {
      return pca.explainedVariance();
    }
    return ((MultilayerPerceptronClassificationModel) model).weights();
  }

  static List<Path> checkpoints(Path fits) throws IOException {
    try (var folders = Files.walk(fits, 2)) {
      return folders
          .map(fits::relativize)
          .filter(path -> path.getNameCount() == 2)
          .sorted()
          .toList();
    }
  }
}
