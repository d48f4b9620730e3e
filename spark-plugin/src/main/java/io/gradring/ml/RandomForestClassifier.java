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
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's random forest for classes, grown in one barrier stage. */
public final class RandomForestClassifier
    extends org.apache.spark.ml.classification.RandomForestClassifier
    implements Scorable<Ensemble, RandomForestClassificationModel> {
  private static final long serialVersionUID = 1;

  public RandomForestClassifier() {
    this(Identifiable.randomUID("rfc"));
  }

  public RandomForestClassifier(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static RandomForestClassifier load(String path) {
    return new DefaultParamsReader<RandomForestClassifier>().load(path);
  }

  @Override
  public RandomForestClassifier copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public RandomForestClassificationModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<RandomForestClassificationModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<RandomForestClassificationModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, RandomForestClassificationModel> plan(Fit fit) {
    return TreePlans.of(
        fit, this, (data, fitted) -> MllibTrees.forestClassifier(this, data, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.VOTES);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public RandomForestClassifier setNumWorkers(int value) {
    return (RandomForestClassifier) Scorable.super.setNumWorkers(value);
  }

  @Override
  public RandomForestClassifier setCheckpointDir(String value) {
    return (RandomForestClassifier) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public RandomForestClassifier setFeaturesCol(String value) {
    return (RandomForestClassifier) super.setFeaturesCol(value);
  }

  @Override
  public RandomForestClassifier setLabelCol(String value) {
    return (RandomForestClassifier) super.setLabelCol(value);
  }

  @Override
  public RandomForestClassifier setPredictionCol(String value) {
    return (RandomForestClassifier) super.setPredictionCol(value);
  }

  @Override
  public RandomForestClassifier setWeightCol(String value) {
    return (RandomForestClassifier) super.setWeightCol(value);
  }

  @Override
  public RandomForestClassifier setMaxDepth(int value) {
    return (RandomForestClassifier) super.setMaxDepth(value);
  }

  @Override
  public RandomForestClassifier setMaxBins(int value) {
    return (RandomForestClassifier) super.setMaxBins(value);
  }

  @Override
  public RandomForestClassifier setMinInstancesPerNode(int value) {
    return (RandomForestClassifier) super.setMinInstancesPerNode(value);
  }

  @Override
  public RandomForestClassifier setMinWeightFractionPerNode(double value) {
    return (RandomForestClassifier) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public RandomForestClassifier setMinInfoGain(double value) {
    return (RandomForestClassifier) super.setMinInfoGain(value);
  }

  @Override
  public RandomForestClassifier setMaxMemoryInMB(int value) {
    return (RandomForestClassifier) super.setMaxMemoryInMB(value);
  }

  @Override
  public RandomForestClassifier setCacheNodeIds(boolean value) {
    return (RandomForestClassifier) super.setCacheNodeIds(value);
  }

  @Override
  public RandomForestClassifier setCheckpointInterval(int value) {
    return (RandomForestClassifier) super.setCheckpointInterval(value);
  }

  @Override
  public RandomForestClassifier setImpurity(String value) {
    return (RandomForestClassifier) super.setImpurity(value);
  }

  @Override
  public RandomForestClassifier setSeed(long value) {
    return (RandomForestClassifier) super.setSeed(value);
  }

  @Override
  public RandomForestClassifier setRawPredictionCol(String value) {
    return (RandomForestClassifier) super.setRawPredictionCol(value);
  }

  @Override
  public RandomForestClassifier setProbabilityCol(String value) {
    return (RandomForestClassifier) super.setProbabilityCol(value);
  }

  @Override
  public RandomForestClassifier setThresholds(double[] value) {
    return (RandomForestClassifier) super.setThresholds(value);
  }

  @Override
  public RandomForestClassifier setSubsamplingRate(double value) {
    return (RandomForestClassifier) super.setSubsamplingRate(value);
  }

  @Override
  public RandomForestClassifier setFeatureSubsetStrategy(String value) {
    return (RandomForestClassifier) super.setFeatureSubsetStrategy(value);
  }

  @Override
  public RandomForestClassifier setNumTrees(int value) {
    return (RandomForestClassifier) super.setNumTrees(value);
  }

  @Override
  public RandomForestClassifier setBootstrap(boolean value) {
    return (RandomForestClassifier) super.setBootstrap(value);
  }
}
