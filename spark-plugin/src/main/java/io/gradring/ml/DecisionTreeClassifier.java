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
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's decision tree for classes, grown in one barrier stage. */
public final class DecisionTreeClassifier
    extends org.apache.spark.ml.classification.DecisionTreeClassifier
    implements Scorable<Ensemble, DecisionTreeClassificationModel> {
  private static final long serialVersionUID = 1;

  public DecisionTreeClassifier() {
    this(Identifiable.randomUID("dtc"));
  }

  public DecisionTreeClassifier(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static DecisionTreeClassifier load(String path) {
    return new DefaultParamsReader<DecisionTreeClassifier>().load(path);
  }

  @Override
  public DecisionTreeClassifier copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public DecisionTreeClassificationModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<DecisionTreeClassificationModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<DecisionTreeClassificationModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, DecisionTreeClassificationModel> plan(Fit fit) {
    return TreePlans.of(fit, this, (data, fitted) -> MllibTrees.treeClassifier(this, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.COUNTS);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public DecisionTreeClassifier setNumWorkers(int value) {
    return (DecisionTreeClassifier) Scorable.super.setNumWorkers(value);
  }

  @Override
  public DecisionTreeClassifier setCheckpointDir(String value) {
    return (DecisionTreeClassifier) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public DecisionTreeClassifier setFeaturesCol(String value) {
    return (DecisionTreeClassifier) super.setFeaturesCol(value);
  }

  @Override
  public DecisionTreeClassifier setLabelCol(String value) {
    return (DecisionTreeClassifier) super.setLabelCol(value);
  }

  @Override
  public DecisionTreeClassifier setPredictionCol(String value) {
    return (DecisionTreeClassifier) super.setPredictionCol(value);
  }

  @Override
  public DecisionTreeClassifier setWeightCol(String value) {
    return (DecisionTreeClassifier) super.setWeightCol(value);
  }

  @Override
  public DecisionTreeClassifier setMaxDepth(int value) {
    return (DecisionTreeClassifier) super.setMaxDepth(value);
  }

  @Override
  public DecisionTreeClassifier setMaxBins(int value) {
    return (DecisionTreeClassifier) super.setMaxBins(value);
  }

  @Override
  public DecisionTreeClassifier setMinInstancesPerNode(int value) {
    return (DecisionTreeClassifier) super.setMinInstancesPerNode(value);
  }

  @Override
  public DecisionTreeClassifier setMinWeightFractionPerNode(double value) {
    return (DecisionTreeClassifier) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public DecisionTreeClassifier setMinInfoGain(double value) {
    return (DecisionTreeClassifier) super.setMinInfoGain(value);
  }

  @Override
  public DecisionTreeClassifier setMaxMemoryInMB(int value) {
    return (DecisionTreeClassifier) super.setMaxMemoryInMB(value);
  }

  @Override
  public DecisionTreeClassifier setCacheNodeIds(boolean value) {
    return (DecisionTreeClassifier) super.setCacheNodeIds(value);
  }

  @Override
  public DecisionTreeClassifier setCheckpointInterval(int value) {
    return (DecisionTreeClassifier) super.setCheckpointInterval(value);
  }

  @Override
  public DecisionTreeClassifier setImpurity(String value) {
    return (DecisionTreeClassifier) super.setImpurity(value);
  }

  @Override
  public DecisionTreeClassifier setSeed(long value) {
    return (DecisionTreeClassifier) super.setSeed(value);
  }

  @Override
  public DecisionTreeClassifier setRawPredictionCol(String value) {
    return (DecisionTreeClassifier) super.setRawPredictionCol(value);
  }

  @Override
  public DecisionTreeClassifier setProbabilityCol(String value) {
    return (DecisionTreeClassifier) super.setProbabilityCol(value);
  }

  @Override
  public DecisionTreeClassifier setThresholds(double[] value) {
    return (DecisionTreeClassifier) super.setThresholds(value);
  }
}
