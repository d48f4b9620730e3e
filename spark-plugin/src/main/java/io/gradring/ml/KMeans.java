package io.gradring.ml;

import io.gradring.ml.family.kmeans.KMeansPlan;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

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

  @Override
  public FitPlan<?, KMeansModel> plan(Fit fit) {
    return KMeansPlan.of(this, fit, new double[0]);
  }

  @Override
  public Optional<Estimator<KMeansModel>> mllibTwin() {
    return Optional.of(new org.apache.spark.ml.clustering.KMeans(uid()));
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public KMeans setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  @Override
  public KMeans setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  @Override
  public KMeans setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  @Override
  public KMeans setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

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
