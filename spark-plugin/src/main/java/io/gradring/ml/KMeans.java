package io.gradring.ml;

import io.gradring.ml.data.InputSpec.Labels;
import io.gradring.ml.fit.Fit;
import io.gradring.ml.kmeans.KMeansTask;
import io.gradring.ml.param.SharedParams;
import io.gradring.spark.conf.SparkLinkage;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;

/** MLlib's K-means, trained in one barrier stage. */
public final class KMeans extends org.apache.spark.ml.clustering.KMeans implements SharedParams {
  private static final long serialVersionUID = 1;

  public KMeans() {
    this(Identifiable.randomUID("kmeans"));
  }

  public KMeans(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
    // MLlib derives the default seed from the name of the class.
    setDefault(seed(), (long) getClass().getSuperclass().getName().hashCode());
  }

  public static KMeans load(String path) {
    return new DefaultParamsReader<KMeans>().load(path);
  }

  @Override
  public KMeans copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public KMeansModel fit(Dataset<?> dataset) {
    return SparkLinkage.call("fit KMeans", () -> fitModel(dataset));
  }

  private KMeansModel fitModel(Dataset<?> dataset) {
    Fit fit = new Fit(this, withVectors(dataset));
    KMeansTask task =
        new KMeansTask(
            getK(),
            getDistanceMeasure().equals("cosine"),
            getInitMode().equals("random") ? 0 : getInitSteps(),
            getSeed(),
            getFeaturesCol());
    return UnsupervisedModels.kMeans(this, dataset, fit.run(task, Labels.REAL, 0).model());
  }

  /** Checks the columns. MLlib's K-means also takes arrays of floats or doubles. */
  private Dataset<?> withVectors(Dataset<?> dataset) {
    transformSchema(dataset.schema());
    Column features = functions.col(getFeaturesCol());
    if (!(dataset.select(features).schema().apply(0).dataType() instanceof ArrayType)) {
      return dataset;
    }
    Column vectors = org.apache.spark.ml.functions.array_to_vector(features.cast("array<double>"));
    return dataset.withColumn(getFeaturesCol(), functions.when(features.isNotNull(), vectors));
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  public KMeans setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** 0, the default, is as many as the work pays for. */
  public KMeans setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  public KMeans setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  /** The iterations between checkpoints. 0, the default, is 10. */
  public KMeans setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public KMeans setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public KMeans setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public KMeans setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public KMeans setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public KMeans setInitMode(String value) {
    super.setInitMode(value);
    return this;
  }

  @Override
  public KMeans setInitSteps(int value) {
    super.setInitSteps(value);
    return this;
  }

  @Override
  public KMeans setDistanceMeasure(String value) {
    super.setDistanceMeasure(value);
    return this;
  }

  @Override
  public KMeans setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public KMeans setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public KMeans setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public KMeans setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public KMeans setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
