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
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's random forest for numbers, grown in one barrier stage. */
public final class RandomForestRegressor
    extends org.apache.spark.ml.regression.RandomForestRegressor
    implements Scorable<Ensemble, RandomForestRegressionModel> {
  private static final long serialVersionUID = 1;

  public RandomForestRegressor() {
    this(Identifiable.randomUID("rfr"));
  }

  public RandomForestRegressor(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static RandomForestRegressor load(String path) {
    return new DefaultParamsReader<RandomForestRegressor>().load(path);
  }

  @Override
  public RandomForestRegressor copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public RandomForestRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<RandomForestRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<RandomForestRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, RandomForestRegressionModel> plan(Fit fit) {
    return TreePlans.of(fit, this, (data, fitted) -> MllibTrees.forestRegressor(this, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.MEAN);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public RandomForestRegressor setNumWorkers(int value) {
    return (RandomForestRegressor) Scorable.super.setNumWorkers(value);
  }

  @Override
  public RandomForestRegressor setCheckpointDir(String value) {
    return (RandomForestRegressor) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public RandomForestRegressor setFeaturesCol(String value) {
    return (RandomForestRegressor) super.setFeaturesCol(value);
  }

  @Override
  public RandomForestRegressor setLabelCol(String value) {
    return (RandomForestRegressor) super.setLabelCol(value);
  }

  @Override
  public RandomForestRegressor setPredictionCol(String value) {
    return (RandomForestRegressor) super.setPredictionCol(value);
  }

  @Override
  public RandomForestRegressor setWeightCol(String value) {
    return (RandomForestRegressor) super.setWeightCol(value);
  }

  @Override
  public RandomForestRegressor setMaxDepth(int value) {
    return (RandomForestRegressor) super.setMaxDepth(value);
  }

  @Override
  public RandomForestRegressor setMaxBins(int value) {
    return (RandomForestRegressor) super.setMaxBins(value);
  }

  @Override
  public RandomForestRegressor setMinInstancesPerNode(int value) {
    return (RandomForestRegressor) super.setMinInstancesPerNode(value);
  }

  @Override
  public RandomForestRegressor setMinWeightFractionPerNode(double value) {
    return (RandomForestRegressor) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public RandomForestRegressor setMinInfoGain(double value) {
    return (RandomForestRegressor) super.setMinInfoGain(value);
  }

  @Override
  public RandomForestRegressor setMaxMemoryInMB(int value) {
    return (RandomForestRegressor) super.setMaxMemoryInMB(value);
  }

  @Override
  public RandomForestRegressor setCacheNodeIds(boolean value) {
    return (RandomForestRegressor) super.setCacheNodeIds(value);
  }

  @Override
  public RandomForestRegressor setCheckpointInterval(int value) {
    return (RandomForestRegressor) super.setCheckpointInterval(value);
  }

  @Override
  public RandomForestRegressor setImpurity(String value) {
    return (RandomForestRegressor) super.setImpurity(value);
  }

  @Override
  public RandomForestRegressor setSeed(long value) {
    return (RandomForestRegressor) super.setSeed(value);
  }

  @Override
  public RandomForestRegressor setSubsamplingRate(double value) {
    return (RandomForestRegressor) super.setSubsamplingRate(value);
  }

  @Override
  public RandomForestRegressor setFeatureSubsetStrategy(String value) {
    return (RandomForestRegressor) super.setFeatureSubsetStrategy(value);
  }

  @Override
  public RandomForestRegressor setNumTrees(int value) {
    return (RandomForestRegressor) super.setNumTrees(value);
  }

  @Override
  public RandomForestRegressor setBootstrap(boolean value) {
    return (RandomForestRegressor) super.setBootstrap(value);
  }
}
