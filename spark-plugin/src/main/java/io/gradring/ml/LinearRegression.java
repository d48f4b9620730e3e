package io.gradring.ml;

import io.gradring.ml.family.linear.HuberTask;
import io.gradring.ml.family.linear.LeastSquaresSolution;
import io.gradring.ml.family.linear.LeastSquaresTask;
import io.gradring.ml.family.linear.LinearPredictor;
import io.gradring.ml.family.linear.MllibLinearModels;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.score.Predictor;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's linear regression, trained in one barrier stage. */
public final class LinearRegression extends org.apache.spark.ml.regression.LinearRegression
    implements SharedParams, Scorable<LeastSquaresSolution, LinearRegressionModel> {
  private static final long serialVersionUID = 1;

  public LinearRegression() {
    this(Identifiable.randomUID("linReg"));
  }

  public LinearRegression(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static LinearRegression load(String path) {
    return new DefaultParamsReader<LinearRegression>().load(path);
  }

  @Override
  public LinearRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public LinearRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<LinearRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<LinearRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<LeastSquaresSolution, LinearRegressionModel> plan(Fit fit) {
    Penalty penalty =
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization(), getFitIntercept());
    // MLlib's check of the schema has refused huber with an L1 penalty or the solver normal.
    FitTask<LeastSquaresSolution> task =
        getLoss().equals("huber")
            ? new HuberTask(penalty, getEpsilon(), getLabelCol())
            : new LeastSquaresTask(penalty, getSolver(), getLabelCol());
    return FitPlan.of(task, (data, result) -> MllibLinearModels.linear(this, data, result));
  }

  @Override
  public Predictor<LeastSquaresSolution> predictor() {
    return (LinearPredictor<LeastSquaresSolution>) margins -> margins[0];
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LinearRegression setPrecision(String value) {
    return (LinearRegression) SharedParams.super.setPrecision(value);
  }

  @Override
  public LinearRegression setNumWorkers(int value) {
    return (LinearRegression) Scorable.super.setNumWorkers(value);
  }

  @Override
  public LinearRegression setCheckpointDir(String value) {
    return (LinearRegression) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public LinearRegression setCheckpointInterval(int value) {
    return (LinearRegression) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public LinearRegression setFeaturesCol(String value) {
    return (LinearRegression) super.setFeaturesCol(value);
  }

  @Override
  public LinearRegression setLabelCol(String value) {
    return (LinearRegression) super.setLabelCol(value);
  }

  @Override
  public LinearRegression setPredictionCol(String value) {
    return (LinearRegression) super.setPredictionCol(value);
  }

  @Override
  public LinearRegression setRegParam(double value) {
    return (LinearRegression) super.setRegParam(value);
  }

  @Override
  public LinearRegression setMaxIter(int value) {
    return (LinearRegression) super.setMaxIter(value);
  }

  @Override
  public LinearRegression setTol(double value) {
    return (LinearRegression) super.setTol(value);
  }

  @Override
  public LinearRegression setFitIntercept(boolean value) {
    return (LinearRegression) super.setFitIntercept(value);
  }

  @Override
  public LinearRegression setStandardization(boolean value) {
    return (LinearRegression) super.setStandardization(value);
  }

  @Override
  public LinearRegression setWeightCol(String value) {
    return (LinearRegression) super.setWeightCol(value);
  }

  @Override
  public LinearRegression setAggregationDepth(int value) {
    return (LinearRegression) super.setAggregationDepth(value);
  }

  @Override
  public LinearRegression setMaxBlockSizeInMB(double value) {
    return (LinearRegression) super.setMaxBlockSizeInMB(value);
  }

  @Override
  public LinearRegression setElasticNetParam(double value) {
    return (LinearRegression) super.setElasticNetParam(value);
  }

  @Override
  public LinearRegression setSolver(String value) {
    return (LinearRegression) super.setSolver(value);
  }

  @Override
  public LinearRegression setLoss(String value) {
    return (LinearRegression) super.setLoss(value);
  }

  @Override
  public LinearRegression setEpsilon(double value) {
    return (LinearRegression) super.setEpsilon(value);
  }
}
