package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.gradient.Checkpoints;
import io.gradring.ml.BinaryClassificationEvaluator;
import io.gradring.ml.CrossValidator;
import io.gradring.ml.DecisionTreeClassifier;
import io.gradring.ml.DecisionTreeRegressor;
import io.gradring.ml.GBTClassifier;
import io.gradring.ml.GBTRegressor;
import io.gradring.ml.Pipeline;
import io.gradring.ml.PipelineModel;
import io.gradring.ml.RandomForestClassifier;
import io.gradring.ml.RandomForestRegressor;
import io.gradring.ml.SameTrees;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * The trees, pipelines and growing state that 0.3.0 added. As in {@link Stored}, the data and the
 * parameters must stay.
 */
final class StoredTrees {
  private StoredTrees() {}

  static void write(SparkSession spark, Path folder) throws IOException {
    new Pipeline()
        .setStages(estimators().toArray(PipelineStage[]::new))
        .save(folder.resolve("estimators").toString());
    estimators().forEach(estimator -> fit(estimator, Stored.data(spark), folder.resolve("fits")));
    tuner().save(folder.resolve("tuner").toString());
    pipeline(forest()).fit(Stored.data(spark)).save(folder.resolve("model").toString());
    String growing = folder.resolve("growing").toString();
    Gradring.on(spark)
        .workers(2)
        .run(
            (comm, none) -> {
              Checkpoints checkpoints =
                  Checkpoints.in(comm, growing)
                      .growing("primes", () -> new long[] {2, 3, 5}, unused -> {});
              checkpoints.restore();
              checkpoints.save(3);
              return 0;
            });
  }

  static void check(SparkSession spark, Path stored, Path scratch) throws IOException {
    Dataset<Row> data = Stored.data(spark);
    Path fits = scratch.resolve("old trees");
    FileUtils.copyDirectory(stored.resolve("fits").toFile(), fits.toFile());
    PipelineStage[] loaded = Pipeline.load(stored.resolve("estimators").toString()).getStages();
    assertThat(loaded).hasSameSizeAs(estimators());
    for (int i = 0; i < loaded.length; i++) {
      assertThat(loaded[i]).hasSameClassAs(estimators().get(i));
      SameTrees.assertSame(
          fit((Estimator<?>) loaded[i], data, fits), estimators().get(i).fit(data), 0);
    }
    assertThat(Stored.checkpoints(fits))
        .as("every fit resumed, so none saved")
        .hasSizeGreaterThanOrEqualTo(loaded.length)
        .isEqualTo(Stored.checkpoints(stored.resolve("fits")));

    assertThat(CrossValidator.load(stored.resolve("tuner").toString()).fit(data).avgMetrics())
        .isEqualTo(tuner().fit(data).avgMetrics());
    assertThat(scores(PipelineModel.load(stored.resolve("model").toString()), data))
        .isEqualTo(scores(pipeline(forest()).fit(data), data));

    String growing = stored.resolve("growing").toString();
    List<long[]> restored =
        Gradring.on(spark)
            .workers(2)
            .run(
                (comm, none) -> {
                  long[][] primes = {{}};
                  Checkpoints.in(comm, growing)
                      .growing("primes", () -> primes[0], values -> primes[0] = values)
                      .restore();
                  return primes[0];
                });
    assertThat(restored).containsOnly(new long[] {2, 3, 5});
  }

  private static List<Estimator<?>> estimators() {
    return List.of(
        new DecisionTreeClassifier().setSeed(7),
        new DecisionTreeRegressor().setSeed(7),
        forest(),
        new RandomForestRegressor().setSeed(7).setNumTrees(3),
        new GBTClassifier().setSeed(7).setMaxIter(3),
        new GBTRegressor().setSeed(7).setMaxIter(3).setSubsamplingRate(0.8));
  }

  private static RandomForestClassifier forest() {
    return new RandomForestClassifier().setSeed(7).setNumTrees(3).setNumWorkers(2);
  }

  private static Pipeline pipeline(RandomForestClassifier forest) {
    StandardScaler scaler = new StandardScaler().setInputCol("features").setOutputCol("scaled");
    return new Pipeline().setStages(new PipelineStage[] {scaler, forest.setFeaturesCol("scaled")});
  }

  private static CrossValidator tuner() {
    RandomForestClassifier forest = forest();
    return new CrossValidator()
        .setEstimator(pipeline(forest))
        .setSeed(7)
        .setEstimatorParamMaps(
            new ParamGridBuilder().addGrid(forest.maxDepth(), new int[] {1, 3}).build())
        .setEvaluator(new BinaryClassificationEvaluator());
  }

  private static Object fit(Estimator<?> estimator, Dataset<Row> data, Path checkpoints) {
    estimator.set("numWorkers", 2);
    estimator.set("checkpointDir", checkpoints.toString());
    return estimator.fit(data);
  }

  private static List<Row> scores(PipelineModel model, Dataset<Row> data) {
    return model.transform(data).select("probability").collectAsList();
  }
}
