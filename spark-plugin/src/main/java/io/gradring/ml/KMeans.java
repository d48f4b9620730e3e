package io.gradring.ml;

import io.gradring.ml.family.kmeans.KMeansPlan;
import io.gradring.ml.param.RunParams;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's K-means, trained in one barrier stage. */
public final class KMeans extends org.apache.spark.ml.clustering.KMeans
    implements SharedParams, Trainable<KMeansModel> {
  private static final long serialVersionUID = 1;

  public KMeans() {
    this(Identifiable.randomUID("kmeans"));
  }

  public KMeans(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
    RunParams.keepMllibsSeed(this);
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

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public KMeans setPrecision(String value) {
    return (KMeans) SharedParams.super.setPrecision(value);
  }

  @Override
  public KMeans setNumWorkers(int value) {
    return (KMeans) Trainable.super.setNumWorkers(value);
  }

  @Override
  public KMeans setCheckpointDir(String value) {
    return (KMeans) Trainable.super.setCheckpointDir(value);
  }

  @Override
  public KMeans setCheckpointInterval(int value) {
    return (KMeans) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public KMeans setFeaturesCol(String value) {
    return (KMeans) super.setFeaturesCol(value);
  }

  @Override
  public KMeans setPredictionCol(String value) {
    return (KMeans) super.setPredictionCol(value);
  }

  @Override
  public KMeans setWeightCol(String value) {
    return (KMeans) super.setWeightCol(value);
  }

  @Override
  public KMeans setK(int value) {
    return (KMeans) super.setK(value);
  }

  @Override
  public KMeans setInitMode(String value) {
    return (KMeans) super.setInitMode(value);
  }

  @Override
  public KMeans setInitSteps(int value) {
    return (KMeans) super.setInitSteps(value);
  }

  @Override
  public KMeans setDistanceMeasure(String value) {
    return (KMeans) super.setDistanceMeasure(value);
  }

  @Override
  public KMeans setMaxIter(int value) {
    return (KMeans) super.setMaxIter(value);
  }

  @Override
  public KMeans setTol(double value) {
    return (KMeans) super.setTol(value);
  }

  @Override
  public KMeans setSeed(long value) {
    return (KMeans) super.setSeed(value);
  }

  @Override
  public KMeans setSolver(String value) {
    return (KMeans) super.setSolver(value);
  }

  @Override
  public KMeans setMaxBlockSizeInMB(double value) {
    return (KMeans) super.setMaxBlockSizeInMB(value);
  }
}
