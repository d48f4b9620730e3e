package io.gradring.ml.family.tree;

import java.io.Serializable;
import org.apache.spark.ml.classification.DecisionTreeClassificationModel;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.param.ParamMap;

/**
 * The forest behind a summary's predictions. A summary serializes its model as soon as it is made,
 * so this one travels as arrays. MLlib's objects, several to a node, take a tenth of a large fit.
 */
final class SummaryForest extends RandomForestClassificationModel {
  private static final long serialVersionUID = 1;

  private record Packed(String uid, Ensemble fitted, ParamMap params) implements Serializable {
    private Object readResolve() {
      DecisionTreeClassificationModel[] trees =
          fitted.roots().stream()
              .map(
                  root ->
                      new DecisionTreeClassificationModel(
                          root, fitted.features(), fitted.classes()))
              .toArray(DecisionTreeClassificationModel[]::new);
      return new RandomForestClassificationModel(uid, trees, fitted.features(), fitted.classes())
          .copy(params);
    }
  }

  private final Ensemble fitted;

  SummaryForest(RandomForestClassificationModel model, Ensemble fitted) {
    super(model.uid(), model.trees(), model.numFeatures(), model.numClasses());
    this.fitted = fitted;
    model.copyValues(this, ParamMap.empty());
  }

  @Override
  public DecisionTreeClassificationModel getTree(int index) {
    return trees()[index];
  }

  private Object writeReplace() {
    return new Packed(uid(), fitted, extractParamMap());
  }
}
