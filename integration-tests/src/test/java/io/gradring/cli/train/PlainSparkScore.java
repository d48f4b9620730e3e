package io.gradring.cli.train;

import java.util.Arrays;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.SparkSession;

/** Prints a saved model's loss on the test images, as MLlib computes it with no Gradring jar. */
final class PlainSparkScore {
  private PlainSparkScore() {}

  public static void main(String[] arguments) {
    SparkSession spark =
        SparkSession.builder().master("local[1]").config("spark.ui.enabled", "false").getOrCreate();
    var model = MultilayerPerceptronClassificationModel.load(arguments[0]);
    int[][] images = IdxFiles.images("t10k", 200);
    double loss = 0;
    for (int i = 0; i < images.length; i++) {
      loss -=
          Math.log(
              model
                  .predictProbability(
                      Vectors.dense(
                          Arrays.stream(images[i]).mapToDouble(pixel -> pixel / 255.0).toArray()))
                  .apply(i % IdxFiles.SIDE));
    }
    System.out.println(loss / images.length);
    spark.stop();
  }
}
