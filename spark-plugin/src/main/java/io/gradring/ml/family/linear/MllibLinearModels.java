package io.gradring.ml.family.linear;

import io.gradring.ml.run.task.FitResult;
import java.lang.reflect.Method;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Makes MLlib's linear models and their summaries, whose constructors are not stable API. */
public final class MllibLinearModels {
  private MllibLinearModels() {}

  public static LogisticRegressionModel logistic(
      LogisticRegression estimator, Dataset<?> data, FitResult<LogisticSolution> result) {
    double[] coefficients = result.model().linear().coefficients();
    double[] intercepts = result.model().linear().intercepts();
    int classes = result.model().classes();
    LogisticRegressionModel model =
        estimator.copyValues(
            new LogisticRegressionModel(
                estimator.uid(),
                new DenseMatrix(
                        intercepts.length,
                        coefficients.length / intercepts.length,
                        coefficients,
                        true)
                    .compressed(),
                Vectors.dense(intercepts).compressed(),
                classes,
                result.model().isMultinomial()),
            ParamMap.empty());
    var naming = model.findSummaryModel();
    Dataset<Row> predictions = naming._1().transform(data);
    String weight =
        estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "weightCol";
    String label = estimator.getLabelCol();
    String features = estimator.getFeaturesCol();
    model.setSummary(
        Option.apply(
            classes <= 2
                ? new BinaryLogisticRegressionTrainingSummaryImpl(
                    predictions,
                    naming._2(),
                    naming._3(),
                    label,
                    features,
                    weight,
                    result.history())
                : new LogisticRegressionTrainingSummaryImpl(
                    predictions,
                    naming._2(),
                    naming._3(),
                    label,
                    features,
                    weight,
                    result.history())));
    return model;
  }

  public static LinearSVCModel svc(
      LinearSVC estimator, Dataset<?> data, FitResult<LinearModel> result) {
    LinearSVCModel model =
        estimator.copyValues(
            new LinearSVCModel(
                estimator.uid(),
                Vectors.dense(result.model().coefficients()),
                result.model().intercepts()[0]),
            ParamMap.empty());
    var naming = model.findSummaryModel();
    model.setSummary(
        Option.apply(
            new LinearSVCTrainingSummaryImpl(
                naming._1().transform(data),
                naming._2(),
                naming._3(),
                estimator.getLabelCol(),
                estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "weightCol",
                result.history())));
    return model;
  }

  public static LinearRegressionModel linear(
      LinearRegression estimator, Dataset<?> data, FitResult<LeastSquaresSolution> result) {
    LinearModel linear = result.model().linear();
    double[] diagonal = result.model().inverseDiagonal();
    LinearRegressionModel model =
        estimator.copyValues(
            new LinearRegressionModel(
                estimator.uid(),
                Vectors.dense(linear.coefficients()).compressed(),
                linear.intercepts()[0],
                result.model().scale()),
            ParamMap.empty());
    // Spark 4.1 changed the summary's constructor, and added this.
    Method create =
        MethodUtils.getAccessibleMethod(
            LinearRegressionModel.class,
            "createSummary",
            Dataset.class,
            double[].class,
            double[].class,
            double[].class);
    if (create != null) {
      try {
        create.invoke(
            model,
            data,
            diagonal,
            result.history(),
            ArrayUtils.addAll(
                linear.coefficients(),
                estimator.getFitIntercept() ? linear.intercepts() : new double[0]));
        return model;
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("Cannot make the summary of a linear regression on this Spark", e);
      }
    }
    var naming = model.findSummaryModelAndPredictionCol();
    model.setSummary(
        Option.apply(
            new LinearRegressionTrainingSummary(
                naming._1().transform(data),
                naming._2(),
                estimator.getLabelCol(),
                estimator.getFeaturesCol(),
                naming._1(),
                diagonal,
                result.history())));
    return model;
  }
}
