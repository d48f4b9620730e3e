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
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's boosted trees for two classes, grown in one barrier stage. */
public final class GBTClassifier extends org.apache.spark.ml.classification.GBTClassifier
    implements Scorable<Ensemble, GBTClassificationModel> {
  private static final long serialVersionUID = 1;

  public GBTClassifier() {
    this(Identifiable.randomUID("gbtc"));
  }

  public GBTClassifier(String uid) {
    super(uid);
    RunParams.setDefaults(this);
    RunParams.keepMllibsSeed(this);
  }

  public static GBTClassifier load(String path) {
    return new DefaultParamsReader<GBTClassifier>().load(path);
  }

  @Override
  public GBTClassifier copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public GBTClassificationModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<GBTClassificationModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<GBTClassificationModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<Ensemble, GBTClassificationModel> plan(Fit fit) {
    return TreePlans.of(fit, this, (data, fitted) -> MllibTrees.boostedClassifier(this, fitted));
  }

  @Override
  public Predictor<Ensemble> predictor() {
    return TreePlans.predictor(this, FlatTrees.Output.MARGINS);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public GBTClassifier setNumWorkers(int value) {
    return (GBTClassifier) Scorable.super.setNumWorkers(value);
  }

  @Override
  public GBTClassifier setCheckpointDir(String value) {
    return (GBTClassifier) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public GBTClassifier setFeaturesCol(String value) {
    return (GBTClassifier) super.setFeaturesCol(value);
  }

  @Override
  public GBTClassifier setLabelCol(String value) {
    return (GBTClassifier) super.setLabelCol(value);
  }

  @Override
  public GBTClassifier setPredictionCol(String value) {
    return (GBTClassifier) super.setPredictionCol(value);
  }

  @Override
  public GBTClassifier setWeightCol(String value) {
    return (GBTClassifier) super.setWeightCol(value);
  }

  @Override
  public GBTClassifier setMaxDepth(int value) {
    return (GBTClassifier) super.setMaxDepth(value);
  }

  @Override
  public GBTClassifier setMaxBins(int value) {
    return (GBTClassifier) super.setMaxBins(value);
  }

  @Override
  public GBTClassifier setMinInstancesPerNode(int value) {
    return (GBTClassifier) super.setMinInstancesPerNode(value);
  }

  @Override
  public GBTClassifier setMinWeightFractionPerNode(double value) {
    return (GBTClassifier) super.setMinWeightFractionPerNode(value);
  }

  @Override
  public GBTClassifier setMinInfoGain(double value) {
    return (GBTClassifier) super.setMinInfoGain(value);
  }

  @Override
  public GBTClassifier setMaxMemoryInMB(int value) {
    return (GBTClassifier) super.setMaxMemoryInMB(value);
  }

  @Override
  public GBTClassifier setCacheNodeIds(boolean value) {
    return (GBTClassifier) super.setCacheNodeIds(value);
  }

  @Override
  public GBTClassifier setCheckpointInterval(int value) {
    return (GBTClassifier) super.setCheckpointInterval(value);
  }

  @Override
  public GBTClassifier setImpurity(String value) {
    return (GBTClassifier) super.setImpurity(value);
  }

  @Override
  public GBTClassifier setSeed(long value) {
    return (GBTClassifier) super.setSeed(value);
  }

  @Override
  public GBTClassifier setRawPredictionCol(String value) {
    return (GBTClassifier) super.setRawPredictionCol(value);
  }

  @Override
  public GBTClassifier setProbabilityCol(String value) {
    return (GBTClassifier) super.setProbabilityCol(value);
  }

  @Override
  public GBTClassifier setThresholds(double[] value) {
    return (GBTClassifier) super.setThresholds(value);
  }

  @Override
  public GBTClassifier setSubsamplingRate(double value) {
    return (GBTClassifier) super.setSubsamplingRate(value);
  }

  @Override
  public GBTClassifier setFeatureSubsetStrategy(String value) {
    return (GBTClassifier) super.setFeatureSubsetStrategy(value);
  }

  @Override
  public GBTClassifier setMaxIter(int value) {
    return (GBTClassifier) super.setMaxIter(value);
  }

  @Override
  public GBTClassifier setStepSize(double value) {
    return (GBTClassifier) super.setStepSize(value);
  }

  @Override
  public GBTClassifier setLossType(String value) {
    return (GBTClassifier) super.setLossType(value);
  }

  @Override
  public GBTClassifier setValidationIndicatorCol(String value) {
    return (GBTClassifier) super.setValidationIndicatorCol(value);
  }
}
