package io.gradring.ml;

import io.gradring.ml.family.linear.HingeTask;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.LinearPredictor;
import io.gradring.ml.family.linear.MllibLinearModels;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.score.Predictor;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's linear support vector machine, trained in one barrier stage. */
public final class LinearSVC extends org.apache.spark.ml.classification.LinearSVC
    implements SharedParams, Scorable<LinearModel, LinearSVCModel> {
  private static final long serialVersionUID = 1;

  public LinearSVC() {
    this(Identifiable.randomUID("linearsvc"));
  }

  public LinearSVC(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static LinearSVC load(String path) {
    return new DefaultParamsReader<LinearSVC>().load(path);
  }

  @Override
  public LinearSVC copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public LinearSVCModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<LinearSVCModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<LinearSVCModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<LinearModel, LinearSVCModel> plan(Fit fit) {
    Penalty penalty = new Penalty(getRegParam(), 0, getStandardization(), getFitIntercept());
    return FitPlan.of(
        new HingeTask(penalty, getLabelCol(), fit.knownClasses()),
        (data, result) -> MllibLinearModels.svc(this, data, result));
  }

  @Override
  public Predictor<LinearModel> predictor() {
    double threshold = getThreshold();
    return (LinearPredictor<LinearModel>) margins -> margins[0] > threshold ? 1 : 0;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LinearSVC setPrecision(String value) {
    return (LinearSVC) SharedParams.super.setPrecision(value);
  }

  @Override
  public LinearSVC setNumWorkers(int value) {
    return (LinearSVC) Scorable.super.setNumWorkers(value);
  }

  @Override
  public LinearSVC setCheckpointDir(String value) {
    return (LinearSVC) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public LinearSVC setCheckpointInterval(int value) {
    return (LinearSVC) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public LinearSVC setFeaturesCol(String value) {
    return (LinearSVC) super.setFeaturesCol(value);
  }

  @Override
  public LinearSVC setLabelCol(String value) {
    return (LinearSVC) super.setLabelCol(value);
  }

  @Override
  public LinearSVC setPredictionCol(String value) {
    return (LinearSVC) super.setPredictionCol(value);
  }

  @Override
  public LinearSVC setRawPredictionCol(String value) {
    return (LinearSVC) super.setRawPredictionCol(value);
  }

  @Override
  public LinearSVC setRegParam(double value) {
    return (LinearSVC) super.setRegParam(value);
  }

  @Override
  public LinearSVC setMaxIter(int value) {
    return (LinearSVC) super.setMaxIter(value);
  }

  @Override
  public LinearSVC setTol(double value) {
    return (LinearSVC) super.setTol(value);
  }

  @Override
  public LinearSVC setFitIntercept(boolean value) {
    return (LinearSVC) super.setFitIntercept(value);
  }

  @Override
  public LinearSVC setStandardization(boolean value) {
    return (LinearSVC) super.setStandardization(value);
  }

  @Override
  public LinearSVC setWeightCol(String value) {
    return (LinearSVC) super.setWeightCol(value);
  }

  @Override
  public LinearSVC setAggregationDepth(int value) {
    return (LinearSVC) super.setAggregationDepth(value);
  }

  @Override
  public LinearSVC setMaxBlockSizeInMB(double value) {
    return (LinearSVC) super.setMaxBlockSizeInMB(value);
  }

  @Override
  public LinearSVC setThreshold(double value) {
    return (LinearSVC) super.setThreshold(value);
  }
}
