package io.gradring.ml;

import io.gradring.ml.glm.GlmKind;
import io.gradring.ml.glm.GlmTask;
import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.model.MllibGlmModel;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;

/** MLlib's generalized linear regression, trained in one barrier stage. */
public final class GeneralizedLinearRegression
    extends org.apache.spark.ml.regression.GeneralizedLinearRegression
    implements Trainable<GeneralizedLinearRegressionModel> {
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

  /** Internal, as its types are: it may change in any release. */
  @Override
  public PreparedFit<GeneralizedLinearRegressionModel> prepare(Fit fit) {

    GlmTask task = new GlmTask(GlmKind.of(this), getRegParam(), getFitIntercept(), getLabelCol());
    return fit.of(
        task, Labels.REAL, 0, (data, result) -> MllibGlmModel.of(this, data, result.model()));
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  public GeneralizedLinearRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** 0, the default, is as many as the work pays for. */
  public GeneralizedLinearRegression setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  public GeneralizedLinearRegression setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }

  /** The steps between checkpoints. 0, the default, is 10 iterations. */
  public GeneralizedLinearRegression setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  // The rest only narrow the return type, so that a chain of setters keeps this class.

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
