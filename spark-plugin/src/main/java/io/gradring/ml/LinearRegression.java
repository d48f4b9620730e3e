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
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's linear regression, trained in one barrier stage. */
public final class LinearRegression extends org.apache.spark.ml.regression.LinearRegression
    implements Scorable<LeastSquaresSolution, LinearRegressionModel> {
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

  @Override
  public Optional<Estimator<LinearRegressionModel>> mllibTwin() {
    return Optional.of(new org.apache.spark.ml.regression.LinearRegression(uid()));
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LinearRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  @Override
  public LinearRegression setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  @Override
  public LinearRegression setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  @Override
  public LinearRegression setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  @Override
  public LinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public LinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public LinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public LinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public LinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public LinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public LinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public LinearRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public LinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public LinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public LinearRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public LinearRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public LinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public LinearRegression setLoss(String value) {
    super.setLoss(value);
    return this;
  }

  @Override
  public LinearRegression setEpsilon(double value) {
    super.setEpsilon(value);
    return this;
  }
}
