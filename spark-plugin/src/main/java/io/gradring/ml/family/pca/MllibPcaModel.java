package io.gradring.ml.family.pca;

import java.util.Arrays;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.param.ParamMap;

/** Makes MLlib's model, whose constructor is not stable API. */
public final class MllibPcaModel {
  private MllibPcaModel() {}

  public static PCAModel of(PCA estimator, Eigenpairs found) {
    double[][] vectors = found.vectors();
    DenseMatrix components =
        new DenseMatrix(
            vectors[0].length,
            vectors.length,
            Arrays.stream(vectors).flatMapToDouble(Arrays::stream).toArray());
    return estimator.copyValues(
        new PCAModel(estimator.uid(), components, new DenseVector(found.values())),
        ParamMap.empty());
  }
}
