package io.gradring.toy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.CrossValidator;
import io.gradring.ml.Portable;
import io.gradring.spark.driver.RunEventDispatcher;
import io.gradring.spark.driver.RunObserver;
import io.gradring.spark.ui.RunDescription;
import io.gradring.testing.spark.Sessions;
import java.nio.file.Path;
import java.util.List;
import java.util.ServiceLoader;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.NaiveBayesModel;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A new family takes this package, and one line in a services file. MLlib is the oracle. */
class NewFamilyIT {
  private static SparkSession spark;
  private static Dataset<Row> data;

  private final NaiveBayes toy = new NaiveBayes();

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
    data =
        new VectorAssembler()
            .setInputCols(new String[] {"a", "b", "c"})
            .setOutputCol("features")
            .transform(
                spark
                    .range(0, 90, 1, 2)
                    .selectExpr(
                        "double(id % 3) label",
                        "floor(rand(1) * 6) + id % 3 a",
                        "floor(rand(2) * 9) b",
                        "floor(rand(3) * 4) + id % 2 c"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void fitsAndResumesFromItsCheckpoint(@TempDir Path folder) {
    NaiveBayesModel expected = toy.mllibTwin().orElseThrow().fit(data);
    toy.setNumWorkers(2).setCheckpointDir(folder.toString());
    // The checkpoint follows the second of three classes.
    for (int steps : new int[] {3, 1}) {
      CountTask.STEPS.set(0);
      NaiveBayesModel model = toy.fit(data);
      assertThat(CountTask.STEPS).hasValue(2 * steps);
      assertThat(model.pi().toArray()).containsExactly(expected.pi().toArray(), within(1e-12));
      assertThat(model.theta().toArray())
          .containsExactly(expected.theta().toArray(), within(1e-12));
    }
  }

  @Test
  void isTunedInOneRunAndBecomesPortable() {
    var mllib =
        new org.apache.spark.ml.tuning.CrossValidator()
            .setEstimator(toy)
            .setEstimatorParamMaps(
                new ParamGridBuilder().addGrid(toy.smoothing(), new double[] {1, 500}).build())
            .setEvaluator(new MulticlassClassificationEvaluator())
            .setNumFolds(2);
    toy.setNumWorkers(2);
    CrossValidatorModel portable = Portable.of(mllib.fit(data));
    assertThat(portable.getEstimator())
        .isExactlyInstanceOf(org.apache.spark.ml.classification.NaiveBayes.class);
    double[] expected =
        mllib.copy(ParamMap.empty()).setEstimator(portable.getEstimator()).fit(data).avgMetrics();
    assertThat(expected).doesNotHaveDuplicates();

    List<String> runs = new CopyOnWriteArrayList<>();
    RunObserver observer =
        new RunObserver() {
          @Override
          public void onStart(RunDescription run) {
            runs.add(run.name());
          }
        };
    RunEventDispatcher.addObserver(observer);
    try {
      assertThat(mllib.copyValues(new CrossValidator(), ParamMap.empty()).fit(data).avgMetrics())
          .containsExactly(expected, within(1e-12));
    } finally {
      RunEventDispatcher.removeObserver(observer);
    }
    assertThat(runs).containsExactly("NaiveBayes, 2 settings");
  }

  @Test
  void isFoundAsASparkConnectServerLooksForIt() {
    assertThat(ServiceLoader.load(Estimator.class).stream())
        .anyMatch(provider -> provider.type() == NaiveBayes.class);
  }
}
