package io.gradring.ml;

import io.gradring.ml.fit.FitResult;
import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.linear.CustomTask;
import io.gradring.ml.linear.Penalty;
import io.gradring.ml.param.EarlyUid;
import io.gradring.ml.param.ParamFactory;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import io.gradring.ml.solution.LinearModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.IntParam;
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
    implements DefaultParamsWritable, Trainable<CustomRegressionModel> {
  private static final long serialVersionUID = 1;

  private final String uid;

  private final IntParam maxIter;
  private final DoubleParam tol;
  private final Param<Loss> loss;
  private final Param<String> weightCol;
  private final DoubleParam regParam;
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
    maxIter =
        ParamFactory.withDefault(
            this,
            new IntParam(this, "maxIter", "the most iterations", ParamValidators.gtEq(0)),
            100);
    tol =
        ParamFactory.withDefault(
            this,
            new DoubleParam(this, "tol", "the convergence tolerance", ParamValidators.gtEq(0)),
            1e-6);
    loss = LossParam.of(this);
    weightCol =
        ParamFactory.text(
            this, "weightCol", "the column of the rows' weights; if unset, each is 1");
    regParam =
        ParamFactory.withDefault(
            this,
            new DoubleParam(this, "regParam", "the penalty's strength", ParamValidators.gtEq(0)),
            0.0);
    elasticNetParam =
        ParamFactory.withDefault(
            this,
            new DoubleParam(
                this,
                "elasticNetParam",
                "the share of L1 in the penalty",
                ParamValidators.inRange(0, 1)),
            0.0);
    fitIntercept =
        ParamFactory.withDefault(
            this, new BooleanParam(this, "fitIntercept", "whether to fit an intercept"), true);
    standardization =
        ParamFactory.withDefault(
            this,
            new BooleanParam(
                this,
                "standardization",
                "whether the penalty is on the coefficients of standardised features"),
            true);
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

  /** Internal, as its types are: it may change in any release. */
  @Override
  public PreparedFit<CustomRegressionModel> prepare(Fit fit) {
    if (!isSet(loss)) {
      throw fit.refusal("it has no loss. Call setLoss");
    }
    Penalty penalty =
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization(), getFitIntercept());
    return fit.of(
        new CustomTask(penalty, getLoss()::evaluate, getLoss().isSmooth()),
        Labels.REAL,
        0,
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
    set(loss, value);
    return this;
  }

  public DoubleParam regParam() {
    return regParam;
  }

  public double getRegParam() {
    return (Double) getOrDefault(regParam);
  }

  public CustomRegression setRegParam(double value) {
    set(regParam, value);
    return this;
  }

  public DoubleParam elasticNetParam() {
    return elasticNetParam;
  }

  public double getElasticNetParam() {
    return (Double) getOrDefault(elasticNetParam);
  }

  public CustomRegression setElasticNetParam(double value) {
    set(elasticNetParam, value);
    return this;
  }

  public BooleanParam fitIntercept() {
    return fitIntercept;
  }

  public boolean getFitIntercept() {
    return (Boolean) getOrDefault(fitIntercept);
  }

  public CustomRegression setFitIntercept(boolean value) {
    set(fitIntercept, value);
    return this;
  }

  public BooleanParam standardization() {
    return standardization;
  }

  public boolean getStandardization() {
    return (Boolean) getOrDefault(standardization);
  }

  public CustomRegression setStandardization(boolean value) {
    set(standardization, value);
    return this;
  }

  public Param<String> weightCol() {
    return weightCol;
  }

  public String getWeightCol() {
    return getOrDefault(weightCol);
  }

  public CustomRegression setWeightCol(String value) {
    set(weightCol, value);
    return this;
  }

  public IntParam maxIter() {
    return maxIter;
  }

  public int getMaxIter() {
    return (Integer) getOrDefault(maxIter);
  }

  public CustomRegression setMaxIter(int value) {
    set(maxIter, value);
    return this;
  }

  public DoubleParam tol() {
    return tol;
  }

  public double getTol() {
    return (Double) getOrDefault(tol);
  }

  public CustomRegression setTol(double value) {
    set(tol, value);
    return this;
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  public CustomRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** 0, the default, is one for each GPU where Spark has GPUs, else one for each task slot. */
  public CustomRegression setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  public CustomRegression setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  /** The steps between checkpoints. 0, the default, is 10 iterations or an epoch. */
  public CustomRegression setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }
}
