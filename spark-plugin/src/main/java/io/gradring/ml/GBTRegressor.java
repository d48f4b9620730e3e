package io.gradring.ml;

import io.gradring.ml.family.tree.Ensemble;
import io.gradring.ml.family.tree.MllibTrees;
import io.gradring.ml.family.tree.TreePlans;
import io.gradring.ml.param.RunParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.score.FlatTrees;
import io.gradring.ml.score.Predictor;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's boosted trees for numbers, grown in one barrier stage. */
public final class GBTRegressor extends org.apache.spark.ml.regression.GBTRegressor
    implements Scorable<Ensemble, GBTRegressionModel> {
  private static final long serialVersionUID = 1;

  public GBTRegressor() {
    this(Identifiable.randomUID("gbtr"));
  }

  public GBTRegressor(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static GBTRegressor load(String path) {
    return new DefaultParamsReader<GBTRegressor>().load(path);
  }

  @Override
  public GBTRegressor copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public GBTRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<GBTRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<GBTRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, GBTRegressionModel> plan(Fit fit) {
    return TreePlans.of(fit, this, (data, fitted) -> MllibTrees.boostedRegressor(this, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.SUM);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public GBTRegressor setNumWorkers(int value) {
    return (GBTRegressor) Scorable.super.setNumWorkers(value);
  }

  @Override
  public GBTRegressor setCheckpointDir(String value) {
    return (GBTRegressor) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public GBTRegressor setFeaturesCol(String value) {
    return (GBTRegressor) super.setFeaturesCol(value);
  }

  @Override
  public GBTRegressor setLabelCol(String value) {
    return (GBTRegressor) super.setLabelCol(value);
  }

  @Override
  public GBTRegressor setPredictionCol(String value) {
    return (GBTRegressor) super.setPredictionCol(value);
  }

  @Override
  public GBTRegressor setWeightCol(String value) {
    return (GBTRegressor) super.setWeightCol(value);
  }

  @Override
  public GBTRegressor setMaxDepth(int value) {
    return (GBTRegressor) super.setMaxDepth(value);
  }

  @Override
  public GBTRegressor setMaxBins(int value) {
    return (GBTRegressor) super.setMaxBins(value);
  }

  @Override
  public GBTRegressor setMinInstancesPerNode(int value) {
    return (GBTRegressor) super.setMinInstancesPerNode(value);
  }

  @Override
  public GBTRegressor setMinWeightFractionPerNode(double value) {
    return (GBTRegressor) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public GBTRegressor setMinInfoGain(double value) {
    return (GBTRegressor) super.setMinInfoGain(value);
  }

  @Override
  public GBTRegressor setMaxMemoryInMB(int value) {
    return (GBTRegressor) super.setMaxMemoryInMB(value);
  }

  @Override
  public GBTRegressor setCacheNodeIds(boolean value) {
    return (GBTRegressor) super.setCacheNodeIds(value);
  }

  @Override
  public GBTRegressor setCheckpointInterval(int value) {
    return (GBTRegressor) super.setCheckpointInterval(value);
  }

  @Override
  public GBTRegressor setImpurity(String value) {
    return (GBTRegressor) super.setImpurity(value);
  }

  @Override
  public GBTRegressor setSeed(long value) {
    return (GBTRegressor) super.setSeed(value);
  }

  @Override
  public GBTRegressor setSubsamplingRate(double value) {
    return (GBTRegressor) super.setSubsamplingRate(value);
  }

  @Override
  public GBTRegressor setFeatureSubsetStrategy(String value) {
    return (GBTRegressor) super.setFeatureSubsetStrategy(value);
  }

  @Override
  public GBTRegressor setMaxIter(int value) {
    return (GBTRegressor) super.setMaxIter(value);
  }

  @Override
  public GBTRegressor setStepSize(double value) {
    return (GBTRegressor) super.setStepSize(value);
  }

  @Override
  public GBTRegressor setLossType(String value) {
    return (GBTRegressor) super.setLossType(value);
  }

  @Override
  public GBTRegressor setValidationIndicatorCol(String value) {
    return (GBTRegressor) super.setValidationIndicatorCol(value);
  }
}
