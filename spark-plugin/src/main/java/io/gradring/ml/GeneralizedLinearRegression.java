package io.gradring.ml;

import io.gradring.ml.family.glm.GlmKind;
import io.gradring.ml.family.glm.GlmSolution;
import io.gradring.ml.family.glm.GlmTask;
import io.gradring.ml.family.glm.MllibGlmModel;
import io.gradring.ml.family.linear.LinearPredictor;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.Scorable;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.score.Predictor;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's generalized linear regression, trained in one barrier stage. */
public final class GeneralizedLinearRegression
    extends org.apache.spark.ml.regression.GeneralizedLinearRegression
    implements Scorable<GlmSolution, GeneralizedLinearRegressionModel> {
  private static final long serialVersionUID = 1;

  public GeneralizedLinearRegression() {
    this(Identifiable.randomUID("glm"));
  }

  public GeneralizedLinearRegression(String uid) {
    super(uid);
    SharedParams.setDefaults(this, "float64");
  }

  public static GeneralizedLinearRegression load(String path) {
    return new DefaultParamsReader<GeneralizedLinearRegression>().load(path);
  }

  @Override
  public GeneralizedLinearRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public GeneralizedLinearRegressionModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<GeneralizedLinearRegressionModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<GeneralizedLinearRegressionModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<GlmSolution, GeneralizedLinearRegressionModel> plan(Fit fit) {
    return FitPlan.of(
        new GlmTask(GlmKind.of(this), getRegParam(), getFitIntercept(), getLabelCol()),
        (data, result) -> MllibGlmModel.of(this, data, result.model()));
  }

  @Override
  public Predictor<GlmSolution> predictor() {
    GlmKind kind = GlmKind.of(this);
    return (LinearPredictor<GlmSolution>) margins -> kind.mean(margins[0]);
  }

  @Override
  public Optional<Estimator<GeneralizedLinearRegressionModel>> mllibTwin() {
    return Optional.of(new org.apache.spark.ml.regression.GeneralizedLinearRegression(uid()));
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public GeneralizedLinearRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLinkPredictionCol(String value) {
    super.setLinkPredictionCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setOffsetCol(String value) {
    super.setOffsetCol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLink(String value) {
    super.setLink(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setVariancePower(double value) {
    super.setVariancePower(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setLinkPower(double value) {
    super.setLinkPower(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public GeneralizedLinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }
}
