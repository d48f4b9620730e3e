package io.gradring.ml.family.tree;

import java.util.function.Supplier;
import org.apache.spark.ml.classification.BinaryRandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.GBTClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationTrainingSummaryImpl;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.regression.DecisionTreeRegressionModel;
import org.apache.spark.ml.regression.GBTRegressionModel;
import org.apache.spark.ml.regression.RandomForestRegressionModel;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Makes MLlib's tree models, whose constructors are not stable API. */
public final class MllibTrees {
  private MllibTrees() {}

  public static DecisionTreeClassificationModel treeClassifier(Params estimator, Ensemble fitted) {
    return classifiers(estimator, fitted, estimator::uid)[0];
  }

  public static DecisionTreeRegressionModel treeRegressor(Params estimator, Ensemble fitted) {
    return regressors(estimator, fitted, estimator::uid)[0];
  }

  public static RandomForestClassificationModel forestClassifier(
      DecisionTreeParams estimator, Dataset<?> data, Ensemble fitted) {
    RandomForestClassificationModel model =
        withParams(
            estimator,
            new RandomForestClassificationModel(
                estimator.uid(),
                classifiers(estimator, fitted, () -> Identifiable.randomUID("dtc")),
                fitted.features(),
                fitted.classes()));
    var naming = model.findSummaryModel();
    Dataset<Row> predictions =
        new SummaryForest((RandomForestClassificationModel) naming._1(), fitted).transform(data);
    String label = estimator.getLabelCol();
    String weight =
        estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "weightCol";
    model.setSummary(
        Option.apply(
            fitted.classes() <= 2
                ? new BinaryRandomForestClassificationTrainingSummaryImpl(
                    predictions, naming._2(), naming._3(), label, weight, new double[1])
                : new RandomForestClassificationTrainingSummaryImpl(
                    predictions, naming._3(), label, weight, new double[1])));
    return model;
  }

  public static RandomForestRegressionModel forestRegressor(Params estimator, Ensemble fitted) {
    return withParams(
        estimator,
        new RandomForestRegressionModel(
            estimator.uid(), members(estimator, fitted), fitted.features()));
  }

  public static GBTClassificationModel boostedClassifier(Params estimator, Ensemble fitted) {
    return withParams(
        estimator,
        new GBTClassificationModel(
            estimator.uid(), members(estimator, fitted), fitted.weights(), fitted.features()));
  }

  public static GBTRegressionModel boostedRegressor(Params estimator, Ensemble fitted) {
    return withParams(
        estimator,
        new GBTRegressionModel(
            estimator.uid(), members(estimator, fitted), fitted.weights(), fitted.features()));
  }

  private static DecisionTreeClassificationModel[] classifiers(
      Params estimator, Ensemble fitted, Supplier<String> uid) {
    return fitted.roots().stream()
        .map(
            root ->
                new DecisionTreeClassificationModel(
                    uid.get(), root, fitted.features(), fitted.classes()))
        .map(tree -> withParams(estimator, tree))
        .toArray(DecisionTreeClassificationModel[]::new);
  }

  private static DecisionTreeRegressionModel[] members(Params estimator, Ensemble fitted) {
    return regressors(estimator, fitted, () -> Identifiable.randomUID("dtr"));
  }

  private static DecisionTreeRegressionModel[] regressors(
      Params estimator, Ensemble fitted, Supplier<String> uid) {
    return fitted.roots().stream()
        .map(root -> new DecisionTreeRegressionModel(uid.get(), root, fitted.features()))
        .map(tree -> withParams(estimator, tree))
        .toArray(DecisionTreeRegressionModel[]::new);
  }

  private static <T extends Params> T withParams(Params estimator, T model) {
    return estimator.copyValues(model, ParamMap.empty());
  }
}
