package io.gradring.ml;

import java.util.stream.IntStream;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.util.Identifiable;

/**
 * Internal. Makes MLlib's own models. Their constructors are not stable API, so only this calls
 * them.
 */
public final class MllibModels {
  private MllibModels() {}

  public static MultilayerPerceptronClassificationModel perceptron(int[] layers, float[] weights) {
    double[] widened = IntStream.range(0, weights.length).mapToDouble(i -> weights[i]).toArray();
    var model =
        new MultilayerPerceptronClassificationModel(
            Identifiable.randomUID("mlpc"), Vectors.dense(widened));
    model.set(model.layers(), layers);
    return model;
  }
}
