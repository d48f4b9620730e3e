package io.gradring.ml.family.perceptron;

import io.gradring.ml.run.task.FitResult;
import org.apache.spark.ml.ann.FeedForwardTopology;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationTrainingSummaryImpl;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Makes MLlib's model and summary, whose constructors are not stable API. */
public final class MllibPerceptronModel {
  private MllibPerceptronModel() {}

  /** {@code trained} are the rows that it trained on, and {@code weight} may be empty. */
  public static MultilayerPerceptronClassificationModel of(
      Params estimator, Dataset<?> trained, String weight, FitResult<double[]> result) {
    var model =
        estimator.copyValues(
            new MultilayerPerceptronClassificationModel(
                estimator.uid(), Vectors.dense(result.model())),
            ParamMap.empty());
    var naming = model.findSummaryModel();

    model.setSummary(
        Option.apply(
            new MultilayerPerceptronClassificationTrainingSummaryImpl(
                naming._1().transform(trained),
                naming._3(),
                model.getLabelCol(),
                weight,
                result.history())));
    return model;
  }

  /** The weights that MLlib's perceptron starts from. */
  public static double[] initialWeights(int[] layers, long seed) {
    return FeedForwardTopology.multiLayerPerceptron(layers, true).model(seed).weights().toArray();
  }
}
