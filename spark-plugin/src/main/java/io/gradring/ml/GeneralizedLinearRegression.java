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
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's generalized linear regression, trained in one barrier stage. */
public final class GeneralizedLinearRegression
    extends org.apache.spark.ml.regression.GeneralizedLinearRegression
    implements SharedParams, Scorable<GlmSolution, GeneralizedLinearRegressionModel> {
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

  // The rest only narrow the return type, so that a chain of setters keeps this class.

  @Override
  public GeneralizedLinearRegression setPrecision(String value) {
    return (GeneralizedLinearRegression) SharedParams.super.setPrecision(value);
  }

  @Override
  public GeneralizedLinearRegression setNumWorkers(int value) {
    return (GeneralizedLinearRegression) Scorable.super.setNumWorkers(value);
  }

  @Override
  public GeneralizedLinearRegression setCheckpointDir(String value) {
    return (GeneralizedLinearRegression) Scorable.super.setCheckpointDir(value);
  }

  @Override
  public GeneralizedLinearRegression setCheckpointInterval(int value) {
    return (GeneralizedLinearRegression) SharedParams.super.setCheckpointInterval(value);
  }

  @Override
  public GeneralizedLinearRegression setFeaturesCol(String value) {
    return (GeneralizedLinearRegression) super.setFeaturesCol(value);
  }

  @Override
  public GeneralizedLinearRegression setLabelCol(String value) {
    return (GeneralizedLinearRegression) super.setLabelCol(value);
  }

  @Override
  public GeneralizedLinearRegression setPredictionCol(String value) {
    return (GeneralizedLinearRegression) super.setPredictionCol(value);
  }

  @Override
  public GeneralizedLinearRegression setLinkPredictionCol(String value) {
    return (GeneralizedLinearRegression) super.setLinkPredictionCol(value);
  }

  @Override
  public GeneralizedLinearRegression setWeightCol(String value) {
    return (GeneralizedLinearRegression) super.setWeightCol(value);
  }

  @Override
  public GeneralizedLinearRegression setOffsetCol(String value) {
    return (GeneralizedLinearRegression) super.setOffsetCol(value);
  }

  @Override
  public GeneralizedLinearRegression setFamily(String value) {
    return (GeneralizedLinearRegression) super.setFamily(value);
  }

  @Override
  public GeneralizedLinearRegression setLink(String value) {
    return (GeneralizedLinearRegression) super.setLink(value);
  }

  @Override
  public GeneralizedLinearRegression setVariancePower(double value) {
    return (GeneralizedLinearRegression) super.setVariancePower(value);
  }

  @Override
  public GeneralizedLinearRegression setLinkPower(double value) {
    return (GeneralizedLinearRegression) super.setLinkPower(value);
  }

  @Override
  public GeneralizedLinearRegression setFitIntercept(boolean value) {
    return (GeneralizedLinearRegression) super.setFitIntercept(value);
  }

  @Override
  public GeneralizedLinearRegression setRegParam(double value) {
    return (GeneralizedLinearRegression) super.setRegParam(value);
  }

  @Override
  public GeneralizedLinearRegression setMaxIter(int value) {
    return (GeneralizedLinearRegression) super.setMaxIter(value);
  }

  @Override
  public GeneralizedLinearRegression setTol(double value) {
    return (GeneralizedLinearRegression) super.setTol(value);
  }

  @Override
  public GeneralizedLinearRegression setSolver(String value) {
    return (GeneralizedLinearRegression) super.setSolver(value);
  }

  @Override
  public GeneralizedLinearRegression setAggregationDepth(int value) {
    return (GeneralizedLinearRegression) super.setAggregationDepth(value);
  }
}
