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
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's decision tree for numbers, grown in one barrier stage. */
public final class DecisionTreeRegressor
    extends org.apache.spark.ml.regression.DecisionTreeRegressor
    implements Scorable<Ensemble, DecisionTreeRegressionModel> {
  private static final long serialVersionUID = 1;

  public DecisionTreeRegressor() {
    this(Identifiable.randomUID("dtr"));
  }

  public DecisionTreeRegressor(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static DecisionTreeRegressor load(String path) {
    return new DefaultParamsReader<DecisionTreeRegressor>().load(path);
  }

  @Override
  public DecisionTreeRegressor copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public DecisionTreeRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<DecisionTreeRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<DecisionTreeRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, DecisionTreeRegressionModel> plan(Fit fit) {
    return TreePlans.of(fit, this, (data, fitted) -> MllibTrees.treeRegressor(this, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.SUM);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public DecisionTreeRegressor setNumWorkers(int value) {
    return (DecisionTreeRegressor) Scorable.super.setNumWorkers(value);
  }

  @Override
  public DecisionTreeRegressor setCheckpointDir(String value) {
    return (DecisionTreeRegressor) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public DecisionTreeRegressor setFeaturesCol(String value) {
    return (DecisionTreeRegressor) super.setFeaturesCol(value);
  }

  @Override
  public DecisionTreeRegressor setLabelCol(String value) {
    return (DecisionTreeRegressor) super.setLabelCol(value);
  }

  @Override
  public DecisionTreeRegressor setPredictionCol(String value) {
    return (DecisionTreeRegressor) super.setPredictionCol(value);
  }

  @Override
  public DecisionTreeRegressor setWeightCol(String value) {
    return (DecisionTreeRegressor) super.setWeightCol(value);
  }

  @Override
  public DecisionTreeRegressor setMaxDepth(int value) {
    return (DecisionTreeRegressor) super.setMaxDepth(value);
  }

  @Override
  public DecisionTreeRegressor setMaxBins(int value) {
    return (DecisionTreeRegressor) super.setMaxBins(value);
  }

  @Override
  public DecisionTreeRegressor setMinInstancesPerNode(int value) {
    return (DecisionTreeRegressor) super.setMinInstancesPerNode(value);
  }

  @Override
  public DecisionTreeRegressor setMinWeightFractionPerNode(double value) {
    return (DecisionTreeRegressor) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public DecisionTreeRegressor setMinInfoGain(double value) {
    return (DecisionTreeRegressor) super.setMinInfoGain(value);
  }

  @Override
  public DecisionTreeRegressor setMaxMemoryInMB(int value) {
    return (DecisionTreeRegressor) super.setMaxMemoryInMB(value);
  }

  @Override
  public DecisionTreeRegressor setCacheNodeIds(boolean value) {
    return (DecisionTreeRegressor) super.setCacheNodeIds(value);
  }

  @Override
  public DecisionTreeRegressor setCheckpointInterval(int value) {
    return (DecisionTreeRegressor) super.setCheckpointInterval(value);
  }

  @Override
  public DecisionTreeRegressor setImpurity(String value) {
    return (DecisionTreeRegressor) super.setImpurity(value);
  }

  @Override
  public DecisionTreeRegressor setSeed(long value) {
    return (DecisionTreeRegressor) super.setSeed(value);
  }

  @Override
  public DecisionTreeRegressor setVarianceCol(String value) {
    return (DecisionTreeRegressor) super.setVarianceCol(value);
  }
}
