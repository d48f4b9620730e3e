package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.gradring.ml.Data.Form;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.OneVsRest;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamPair;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.ml.tuning.TrainValidationSplit;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class PortableIT {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sessions.start(
            Sessions.local(2)
                .set("spark.gradring.backend", "host")
                .set("spark.sql.shuffle.partitions", "2"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void tuningAndOneVsRestModelsInAPipelineLoadInPlainSpark(@TempDir Path folder)
      throws IOException {
    var perceptron =
        new MultilayerPerceptronClassifier()
            .setLayers(new int[] {Data.COLUMNS, 2})
            .setSolver("adam")
            .setMaxIter(2)
            .setPredictionCol("a");
    var linear = new LinearRegression().setNumWorkers(1).setPredictionCol("b");
    var logistic = new LogisticRegression().setMaxIter(2);
    var rest =
        new OneVsRest().setClassifier(logistic).setPredictionCol("d").setRawPredictionCol("");
    PipelineStage[] stages = {
      new CrossValidator()
          .setEstimator(
              new Pipeline()
                  .setStages(
                      new PipelineStage[] {
                        perceptron.setRawPredictionCol("raw").setProbabilityCol("")
                      }))
          .setEstimatorParamMaps(
              new ParamGridBuilder()
                  .addGrid(perceptron.batchSize(), new int[] {50, 100})
                  .baseOn(new ParamMap().put(perceptron.stepSize(), 0.1))
                  .build())
          .setEvaluator(new MulticlassClassificationEvaluator().setPredictionCol("a"))
          .setNumFolds(2)
          .setCollectSubModels(true),
      new TrainValidationSplit()
          .setEstimator(linear)
          .setEstimatorParamMaps(
              new ParamGridBuilder().addGrid(linear.regParam(), new double[] {0.1, 1}).build())
          .setEvaluator(new RegressionEvaluator().setPredictionCol("b"))
          .setCollectSubModels(true),
      new OneVsRest()
          .setClassifier(new LinearSVC().setMaxIter(2))
          .setPredictionCol("c")
          .setRawPredictionCol(""),
      new TrainValidationSplit()
          .setEstimator(rest)
          .setEstimatorParamMaps(
              new ParamGridBuilder().addGrid(logistic.numWorkers(), new int[] {1}).build())
          .setEvaluator(new MulticlassClassificationEvaluator().setPredictionCol("d"))
    };
    PipelineModel model =
        new Pipeline()
            .setStages(stages)
            .fit(Data.frame(spark, Data.rows(Form.MIXED, 2, 0, 1), 2).cache());

    PipelineModel portable = Portable.of(model);
    portable.save(folder + "/portable");
    model.save(folder + "/original");

    List<String> loaded =
        PlainSparkPredictions.inPlainSpark(folder + "/portable", folder + "/original");
    assertThat(loaded.get(0)).isEqualTo(PlainSparkPredictions.of(model, spark));
    assertThat(loaded.get(1))
        .as("the original is unchanged")
        .contains("ClassNotFoundException: io.gradring.ml.");
    var tuned = (CrossValidatorModel) portable.stages()[0];
    assertThat(tuned.avgMetrics())
        .isEqualTo(((CrossValidatorModel) model.stages()[0]).avgMetrics());
    assertThat(tuned.subModels()).hasDimensions(2, 2);
    assertThat(tuned.getEstimatorParamMaps())
        .hasSize(2)
        .allSatisfy(
            point ->
                assertThat(point.toList())
                    .singleElement()
                    .extracting(ParamPair::value)
                    .isEqualTo(0.1));
  }

  @Test
  void aLossOfOnesOwnIsRefusedByName() {
    CustomRegressionModel model =
        new CustomRegression()
            .setLoss(new Fits.Squares(1))
            .setMaxIter(1)
            .fit(Data.frame(spark, Fits.rows(20, 1), 2));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Portable.of(model))
        .withMessageContaining("MLlib has no CustomRegressionModel");
  }
}
