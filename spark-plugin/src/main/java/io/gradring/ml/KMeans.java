package io.gradring.ml;

import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.kmeans.KMeansTask;
import io.gradring.ml.model.UnsupervisedModels;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;

/** MLlib's K-means, trained in one barrier stage. */
public final class KMeans extends org.apache.spark.ml.clustering.KMeans
    implements Trainable<KMeansModel> {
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
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<KMeansModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<KMeansModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** Internal, as its types are: it may change in any release. */
  @Override
  public PreparedFit<KMeansModel> prepare(Fit fit) {
    return prepare(fit, new double[0]);
  }

  /** Internal, as above. {@code centers} are the first, end to end. */
  public PreparedFit<KMeansModel> prepare(Fit fit, double[] centers) {
    fit.readFrom(withVectors(fit.dataset()));
    if (centers.length > 0) {
      fit.checkWeights(centers.length);
      fit.startsFrom(centers, new double[0]);
    }
    KMeansTask task =
        new KMeansTask(
            getK(),
            getDistanceMeasure().equals("cosine"),
            getInitMode().equals("random") ? 0 : getInitSteps(),
            getSeed(),
            centers,
            getFeaturesCol());
    return fit.of(
        task,
        Labels.REAL,
        0,
        (data, result) -> UnsupervisedModels.kMeans(this, data, result.model()));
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
