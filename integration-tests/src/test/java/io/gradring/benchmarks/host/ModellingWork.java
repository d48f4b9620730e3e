package io.gradring.benchmarks.host;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * One column of the modelling benchmark.
 *
 * @param mllib MLlib's estimator, and {@code warmUp} a short form of it; null if it takes no part
 * @param sklearn the work's name in sklearn_peer.py; null if scikit-learn takes no part
 * @param result the figure that all sides must agree on, to the relative {@code tolerance}
 */
record ModellingWork<M extends Model<M>>(
    String title,
    Estimator<M> gradring,
    @Nullable Estimator<M> mllib,
    @Nullable Estimator<M> warmUp,
    @Nullable String sklearn,
    ToDoubleFunction<M> result,
    double tolerance) {

  /** From 0.0001 to 1. sklearn_peer.py has the same settings for every work. */
  private static final double[] REG_PARAMS =
      IntStream.range(0, 12).mapToDouble(i -> Math.pow(10, -4 + 4.0 * i / 11)).toArray();

  static ModellingWork<?> named(String name, int parallelism) {
    return switch (name) {
      case "tuning" -> tuning("Tuning", "tuning", parallelism);
      case "wide" -> tuning("Wide tuning", null, parallelism);
      case "multinomial" -> multinomial("Multinomial", "float64");
      case "float32" -> multinomial("Multinomial, float32", "float32");
      case "kmeans" -> kMeans();
      case "pca" -> pca();
      case "poisson" -> poisson("Poisson");
      default -> poisson("Poisson, independent columns");
    };
  }

  static Dataset<Row> data(String name, SparkSession spark, Path fashion) {
    return switch (name) {
      case "tuning" -> Workloads.correlated(spark, 10_000, 100, 2);
      case "wide" -> Workloads.wide(spark);
      case "poisson" -> Workloads.counts(spark, 0.99);
      case "independent" -> Workloads.counts(spark, 0);
      default -> Workloads.fashion(spark, fashion, "train");
    };
  }

  /** Three folds, by the area under the ROC curve. */
  static CrossValidator search(
      CrossValidator validator, LogisticRegression estimator, int settings) {
    return validator
        .setEstimator(estimator)
        .setEstimatorParamMaps(
            new ParamGridBuilder()
                .addGrid(estimator.regParam(), Arrays.copyOf(REG_PARAMS, settings))
                .build())
        .setEvaluator(new BinaryClassificationEvaluator())
        .setNumFolds(3)
        .setSeed(1);
  }

  /** scikit-learn draws other folds. */
  private static ModellingWork<?> tuning(String title, @Nullable String sklearn, int parallelism) {
    return new ModellingWork<>(
        title,
        search(
            new io.gradring.ml.CrossValidator(),
            new io.gradring.ml.LogisticRegression(),
            REG_PARAMS.length),
        search(new CrossValidator(), new LogisticRegression(), REG_PARAMS.length)
            .setParallelism(parallelism),
        search(new CrossValidator(), new LogisticRegression().setMaxIter(5), 2)
            .setParallelism(parallelism),
        sklearn,
        model -> Arrays.stream(model.avgMetrics()).max().orElseThrow(),
        5e-3);
  }

  /** Fifty iterations end short of the optimum, and each solver at its own point. */
  private static ModellingWork<?> multinomial(String title, String precision) {
    return new ModellingWork<>(
        title,
        new io.gradring.ml.LogisticRegression()
            .setRegParam(1e-3)
            .setMaxIter(50)
            .setPrecision(precision),
        null,
        null,
        "multinomial " + precision,
        model -> Arrays.stream(model.summary().objectiveHistory()).min().orElseThrow(),
        3e-2);
  }

  /** Each side draws its own first centres. */
  private static ModellingWork<?> kMeans() {
    KMeans mllib = new KMeans().setK(100).setInitMode("random").setMaxIter(20).setTol(0).setSeed(1);
    return new ModellingWork<>(
        "K-means",
        mllib.copyValues(new io.gradring.ml.KMeans(), ParamMap.empty()),
        mllib,
        mllib.copy(ParamMap.empty()).setMaxIter(1),
        "kmeans",
        model -> model.summary().trainingCost(),
        3e-2);
  }

  private static ModellingWork<?> pca() {
    PCA mllib = new PCA().setK(50).setInputCol("features").setOutputCol("components");
    return new ModellingWork<>(
        "PCA",
        mllib.copyValues(new io.gradring.ml.PCA(), ParamMap.empty()),
        mllib,
        mllib,
        "pca",
        model -> Arrays.stream(model.explainedVariance().values()).sum(),
        1e-8);
  }

  private static ModellingWork<?> poisson(String title) {
    GeneralizedLinearRegression mllib = new GeneralizedLinearRegression().setFamily("poisson");
    return new ModellingWork<>(
        title,
        mllib.copyValues(new io.gradring.ml.GeneralizedLinearRegression(), ParamMap.empty()),
        mllib,
        mllib.copy(ParamMap.empty()).setMaxIter(1),
        "poisson",
        model -> model.summary().deviance(),
        1e-6);
  }
}
