package io.gradring.ml.family.glm;

import io.gradring.ml.family.linear.LinearModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import scala.Option;

/**
 * Makes MLlib's generalized linear model and its summary, whose constructors are not stable API.
 */
public final class MllibGlmModel {
  private MllibGlmModel() {}

  public static GeneralizedLinearRegressionModel of(
      GeneralizedLinearRegression estimator, Dataset<?> data, GlmSolution solution) {
    LinearModel linear = solution.linear();
    var model =
        new GeneralizedLinearRegressionModel(
            estimator.uid(), Vectors.dense(linear.coefficients()), linear.intercepts()[0]);
    // With offsets, the summary's null deviance comes from a fit by the model's parent.
    estimator.copyValues(model, ParamMap.empty()).setParent(estimator);
    model.setSummary(
        Option.apply(
            new GeneralizedLinearRegressionTrainingSummary(
                data,
                model,
                solution.inverseDiagonal(),
                solution.iterations(),
                estimator.getSolver())));
    return model;
  }
}
