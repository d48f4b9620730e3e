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
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's linear support vector machine, trained in one barrier stage. */
public final class LinearSVC extends org.apache.spark.ml.classification.LinearSVC
    implements Scorable<LinearModel, LinearSVCModel> {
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

  @Override
  public Optional<Estimator<LinearSVCModel>> mllibTwin() {
    return Optional.of(new org.apache.spark.ml.classification.LinearSVC(uid()));
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LinearSVC setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  @Override
  public LinearSVC setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  @Override
  public LinearSVC setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  @Override
  public LinearSVC setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  @Override
  public LinearSVC setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearSVC setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearSVC setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public LinearSVC setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearSVC setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearSVC setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearSVC setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearSVC setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearSVC setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearSVC setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearSVC setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LinearSVC setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }
}
