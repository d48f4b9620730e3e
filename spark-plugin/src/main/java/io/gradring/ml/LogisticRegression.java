package io.gradring.ml;

import io.gradring.ml.family.linear.Bounds;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.LinearPredictor;
import io.gradring.ml.family.linear.LogisticSolution;
import io.gradring.ml.family.linear.LogisticTask;
import io.gradring.ml.family.linear.MllibLinearModels;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.score.Predictor;
import java.util.Locale;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** MLlib's logistic regression, trained in one barrier stage. */
public final class LogisticRegression extends org.apache.spark.ml.classification.LogisticRegression
    implements SharedParams, Scorable<LogisticSolution, LogisticRegressionModel> {
  private static final long serialVersionUID = 1;

  private @Nullable LinearModel initial;

  public LogisticRegression() {
    this(Identifiable.randomUID("logreg"));
  }

  public LogisticRegression(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static LogisticRegression load(String path) {
    return new DefaultParamsReader<LogisticRegression>().load(path);
  }

  @Override
  public LogisticRegression copy(ParamMap extra) {
    LogisticRegression copy = defaultCopy(extra);
    copy.initial = initial;
    return copy;
  }

  @Override
  public LogisticRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<LogisticRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<LogisticRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<LogisticSolution, LogisticRegressionModel> plan(Fit fit) {
    String family = getFamily().toLowerCase(Locale.ROOT);
    int known = fit.knownClasses();
    int limit = family.equals("binomial") ? 2 : LogisticTask.MAX_CLASSES;
    if (known > limit) {
      throw fit.refusal(
          "the column '"
              + getLabelCol()
              + "' has "
              + known
              + " classes, and the family "
              + family
              + " takes at most "
              + limit);
    }
    Penalty penalty =
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization(), getFitIntercept());
    LogisticTask task =
        new LogisticTask(
            penalty,
            family,
            known,
            isDefined(thresholds()) ? getThresholds().length : 0,
            initial,
            bounds());
    LinearModel start = initial;
    return FitPlan.<LogisticSolution, LogisticRegressionModel>of(
            task, (data, result) -> MllibLinearModels.logistic(this, data, result))
        .identifiedBy(
            plain -> start == null ? plain : plain.from(start.coefficients(), start.intercepts()))
        .identifiedBy(plain -> plain.with("classes in the metadata", known));
  }

  @Override
  public Predictor<LogisticSolution> predictor() {
    double[] thresholds = isDefined(thresholds()) ? getThresholds() : new double[0];
    return new LinearPredictor.Logistic(
        thresholds.length > 2 ? Double.NaN : getThreshold(), thresholds);
  }

  /** MLlib's check of the schema has refused an L1 penalty, and bounds on an absent intercept. */
  private Bounds bounds() {
    return new Bounds(
        ifSet(lowerBoundsOnCoefficients()),
        ifSet(upperBoundsOnCoefficients()),
        ifSet(lowerBoundsOnIntercepts()),
        ifSet(upperBoundsOnIntercepts()));
  }

  private <V> @Nullable V ifSet(Param<V> param) {
    return isSet(param) ? getOrDefault(param) : null;
  }

  @Override
  public LogisticRegression setInitialModel(LogisticRegressionModel model) {
    initial =
        new LinearModel(
            model.coefficientMatrix().transpose().toArray(), model.interceptVector().toArray());
    return this;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public LogisticRegression setPrecision(String value) {
    return (LogisticRegression) SharedParams.super.setPrecision(value);
  }

  @Override
  public LogisticRegression setNumWorkers(int value) {
    return (LogisticRegression) Scorable.super.setNumWorkers(value);
  }

  @Override
  public LogisticRegression setCheckpointDir(String value) {
    return (LogisticRegression) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public LogisticRegression setCheckpointInterval(int value) {
    return (LogisticRegression) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public LogisticRegression setFeaturesCol(String value) {
    return (LogisticRegression) super.setFeaturesCol(value);
  }

  @Override
  public LogisticRegression setLabelCol(String value) {
    return (LogisticRegression) super.setLabelCol(value);
  }

  @Override
  public LogisticRegression setPredictionCol(String value) {
    return (LogisticRegression) super.setPredictionCol(value);
  }

  @Override
  public LogisticRegression setRawPredictionCol(String value) {
    return (LogisticRegression) super.setRawPredictionCol(value);
  }

  @Override
  public LogisticRegression setProbabilityCol(String value) {
    return (LogisticRegression) super.setProbabilityCol(value);
  }

  @Override
  public LogisticRegression setRegParam(double value) {
    return (LogisticRegression) super.setRegParam(value);
  }

  @Override
  public LogisticRegression setMaxIter(int value) {
    return (LogisticRegression) super.setMaxIter(value);
  }

  @Override
  public LogisticRegression setTol(double value) {
    return (LogisticRegression) super.setTol(value);
  }

  @Override
  public LogisticRegression setFitIntercept(boolean value) {
    return (LogisticRegression) super.setFitIntercept(value);
  }

  @Override
  public LogisticRegression setStandardization(boolean value) {
    return (LogisticRegression) super.setStandardization(value);
  }

  @Override
  public LogisticRegression setWeightCol(String value) {
    return (LogisticRegression) super.setWeightCol(value);
  }

  @Override
  public LogisticRegression setAggregationDepth(int value) {
    return (LogisticRegression) super.setAggregationDepth(value);
  }

  @Override
  public LogisticRegression setMaxBlockSizeInMB(double value) {
    return (LogisticRegression) super.setMaxBlockSizeInMB(value);
  }

  @Override
  public LogisticRegression setElasticNetParam(double value) {
    return (LogisticRegression) super.setElasticNetParam(value);
  }

  @Override
  public LogisticRegression setFamily(String value) {
    return (LogisticRegression) super.setFamily(value);
  }

  @Override
  public LogisticRegression setThreshold(double value) {
    return (LogisticRegression) super.setThreshold(value);
  }

  @Override
  public LogisticRegression setThresholds(double[] value) {
    return (LogisticRegression) super.setThresholds(value);
  }

  @Override
  public LogisticRegression setLowerBoundsOnCoefficients(Matrix value) {
    return (LogisticRegression) super.setLowerBoundsOnCoefficients(value);
  }

  @Override
  public LogisticRegression setUpperBoundsOnCoefficients(Matrix value) {
    return (LogisticRegression) super.setUpperBoundsOnCoefficients(value);
  }

  @Override
  public LogisticRegression setLowerBoundsOnIntercepts(Vector value) {
    return (LogisticRegression) super.setLowerBoundsOnIntercepts(value);
  }

  @Override
  public LogisticRegression setUpperBoundsOnIntercepts(Vector value) {
    return (LogisticRegression) super.setUpperBoundsOnIntercepts(value);
  }
}
