package io.gradring.ml.family.kmeans;

import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import java.util.Arrays;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import scala.Option;

/** Goes from MLlib's parameters to the task, and from the task's result to MLlib's model. */
public final class KMeansPlan {
  private KMeansPlan() {}

  /** {@code centers} are the first, end to end. With none, the ranks draw them. */
  public static FitPlan<Clustering, KMeansModel> of(KMeans estimator, Fit fit, double[] centers) {
    fit.checkWeights(centers.length);
    KMeansTask task =
        new KMeansTask(
            estimator.getK(),
            estimator.getDistanceMeasure().equals("cosine"),
            estimator.getInitMode().equals("random") ? 0 : estimator.getInitSteps(),
            estimator.getSeed(),
            centers,
            estimator.getFeaturesCol());
    return FitPlan.<Clustering, KMeansModel>of(
            task, (data, result) -> model(estimator, data, result.model()))
        .reading(data -> withVectors(data, estimator.getFeaturesCol()))
        .identifiedBy(plain -> centers.length == 0 ? plain : plain.from(centers, new double[0]))
        .sending(centers.length);
  }

  /** MLlib's K-means also takes arrays of floats or doubles. */
  private static Dataset<?> withVectors(Dataset<?> dataset, String column) {
    Column features = functions.col(column);
    if (!(dataset.select(features).schema().apply(0).dataType() instanceof ArrayType)) {
      return dataset;
    }
    Column vectors = org.apache.spark.ml.functions.array_to_vector(features.cast("array<double>"));
    return dataset.withColumn(column, functions.when(features.isNotNull(), vectors));
  }

  /** The summary runs no job until its cluster sizes are asked for. */
  private static KMeansModel model(KMeans estimator, Dataset<?> data, Clustering found) {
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
    return model;
  }
}
