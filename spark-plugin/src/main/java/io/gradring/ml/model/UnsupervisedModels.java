package io.gradring.ml.model;

import io.gradring.ml.kmeans.Clustering;
import io.gradring.ml.pca.Eigenpairs;
import java.util.Arrays;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Makes MLlib's models of K-means and PCA, whose constructors are not stable API. */
public final class UnsupervisedModels {
  private UnsupervisedModels() {}

  /** The summary runs no job until its cluster sizes are asked for. */
  public static KMeansModel kMeans(KMeans estimator, Dataset<?> data, Clustering found) {
    int columns = found.columns();
    Vector[] centers = new Vector[found.centers().length / columns];
    Arrays.setAll(
        centers,
        j -> Vectors.dense(Arrays.copyOfRange(found.centers(), j * columns, (j + 1) * columns)));
    var trained =
        new org.apache.spark.mllib.clustering.KMeansModel(
            centers, estimator.getDistanceMeasure(), found.cost(), found.iterations());
    KMeansModel model =
        estimator.copyValues(new KMeansModel(estimator.uid(), trained), ParamMap.empty());
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                model.transform(data),
                estimator.getPredictionCol(),
                estimator.getFeaturesCol(),
                estimator.getK(),
                found.iterations(),
                found.cost())));
    return model.setParent(estimator);
  }

  public static PCAModel pca(PCA estimator, Eigenpairs found) {
    double[][] vectors = found.vectors();
    DenseMatrix components =
        new DenseMatrix(
            vectors[0].length,
            vectors.length,
            Arrays.stream(vectors).flatMapToDouble(Arrays::stream).toArray());
    return estimator
        .copyValues(
            new PCAModel(estimator.uid(), components, new DenseVector(found.values())),
            ParamMap.empty())
        .setParent(estimator);
  }
}
