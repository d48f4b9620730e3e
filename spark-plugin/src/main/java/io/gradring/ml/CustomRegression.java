package io.gradring.ml;

import io.gradring.ml.family.linear.CustomTask;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.param.EarlyUid;
import io.gradring.ml.param.ParamFactory;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.param.SolverParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import io.gradring.ml.run.task.FitResult;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.regression.Regressor;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;

/**
 * A linear model under a {@link Loss} of your own. It minimises the weighted mean of the loss, plus
 * the penalty of {@link LogisticRegression}, whose parameters these share.
 */
public final class CustomRegression
    extends Regressor<Vector, CustomRegression, CustomRegressionModel>
    implements SharedParams, DefaultParamsWritable, SolverParams, Trainable<CustomRegressionModel> {
  private static final long serialVersionUID = 1;

  private final String uid;

  private final Param<Loss> loss;
  private final DoubleParam elasticNetParam;
  private final BooleanParam fitIntercept;
  private final BooleanParam standardization;

  public CustomRegression() {
    this(Identifiable.randomUID("customReg"));
  }

  public CustomRegression(String uid) {
    this(EarlyUid.announce(uid));
  }

  private CustomRegression(EarlyUid early) {
    this.uid = early.value;
    SharedParams.setDefaults(this, "float64");
    SolverParams.setDefaults(this);
    loss = LossParam.of(this);
    elasticNetParam =
        new DoubleParam(
            this,
            "elasticNetParam",
            "the share of L1 in the penalty",
            ParamValidators.inRange(0, 1));
    setDefault(elasticNetParam, 0.0);
    fitIntercept = ParamFactory.flag(this, "fitIntercept", "whether to fit an intercept");
    standardization =
        ParamFactory.flag(
            this, "standardization", "whether the penalty is on standardised coefficients");
  }

  public static CustomRegression load(String path) {
    return new DefaultParamsReader<CustomRegression>().load(path);
  }

  @Override
  public CustomRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /** Pipelines load their stages through this. */
  public static MLReader<CustomRegression> read() {
    return new DefaultParamsReader<>();
  }

  @Override
  public String uid() {
    return EarlyUid.or(uid);
  }

  @Override
  public CustomRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<CustomRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<CustomRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<?, CustomRegressionModel> plan(Fit fit) {
    if (!isSet(loss)) {
      throw fit.refusal("it has no loss. Call setLoss");
    }
    Penalty penalty =
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization(), getFitIntercept());
    return FitPlan.of(
        new CustomTask(penalty, getLoss()::evaluate, getLoss().isSmooth()),
        (data, result) -> toModel(result));
  }

  private CustomRegressionModel toModel(FitResult<LinearModel> result) {
    return copyValues(
        new CustomRegressionModel(uid)
            .with(
                Vectors.dense(result.model().coefficients()).compressed(),
                result.model().intercepts()[0],
                result.history()),
        ParamMap.empty());
  }

  public Param<Loss> loss() {
    return loss;
  }

  public Loss getLoss() {
    return getOrDefault(loss);
  }

  public CustomRegression setLoss(Loss value) {
    return (CustomRegression) set(loss, value);
  }

  public CustomRegression setRegParam(double value) {
    return (CustomRegression) set(regParam(), value);
  }

  public DoubleParam elasticNetParam() {
    return elasticNetParam;
  }

  public double getElasticNetParam() {
    return (Double) getOrDefault(elasticNetParam);
  }

  public CustomRegression setElasticNetParam(double value) {
    return (CustomRegression) set(elasticNetParam, value);
  }

  public BooleanParam fitIntercept() {
    return fitIntercept;
  }

  public boolean getFitIntercept() {
    return (Boolean) getOrDefault(fitIntercept);
  }

  public CustomRegression setFitIntercept(boolean value) {
    return (CustomRegression) set(fitIntercept, value);
  }

  public BooleanParam standardization() {
    return standardization;
  }

  public boolean getStandardization() {
    return (Boolean) getOrDefault(standardization);
  }

  public CustomRegression setStandardization(boolean value) {
    return (CustomRegression) set(standardization, value);
  }

  public CustomRegression setWeightCol(String value) {
    return (CustomRegression) set(weightCol(), value);
  }

  public CustomRegression setMaxIter(int value) {
    return (CustomRegression) set(maxIter(), value);
  }

  public CustomRegression setTol(double value) {
    return (CustomRegression) set(tol(), value);
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public CustomRegression setPrecision(String value) {
    return (CustomRegression) SharedParams.super.setPrecision(value);
  }

  @Override
  public CustomRegression setNumWorkers(int value) {
    return (CustomRegression) Trainable.super.setNumWorkers(value);
  }

  @Override
  public CustomRegression setCheckpointDir(String value) {
    return (CustomRegression) Trainable.super.setCheckpointDir(value);
  }

  @Override
  public CustomRegression setCheckpointInterval(int value) {
    return (CustomRegression) SharedParams.super.setCheckpointInterval(value);
  }
}
