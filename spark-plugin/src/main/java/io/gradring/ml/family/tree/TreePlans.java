package io.gradring.ml.family.tree;

import io.gradring.ml.param.CommonParams;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.score.FlatTrees;
import io.gradring.ml.score.Predictor;
import io.gradring.spark.slots.ScalaLists;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.ProbabilisticClassifierParams;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.tree.GBTParams;
import org.apache.spark.ml.tree.RandomForestParams;
import org.apache.spark.ml.tree.TreeEnsembleParams;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructField;

/** Reads the parameters of MLlib's six tree estimators. */
public final class TreePlans {
  /** MLlib infers no more from the labels themselves. */
  private static final int MAX_INFERRED_CLASSES = 100;

  private static final int MAX_DEPTH = 30;

  private TreePlans() {}

  /** {@code toModel} makes MLlib's model, with a summary on the given rows if it has one. */
  public static <T extends Model<T>> FitPlan<Ensemble, T> of(
      Fit fit, DecisionTreeParams estimator, BiFunction<Dataset<?>, Ensemble, T> toModel) {
    if (estimator.getMaxDepth() > MAX_DEPTH) {
      throw fit.refusal(
          "maxDepth is " + estimator.getMaxDepth() + ", and may be at most " + MAX_DEPTH);
    }
    Boosting boosting = estimator instanceof GBTParams rounds ? boosting(fit, rounds) : null;
    boolean classifies = estimator instanceof ProbabilisticClassifierParams;
    int knownClasses = !classifies ? 0 : boosting == null ? fit.knownClasses() : 2;
    int thresholds = thresholdsOf(estimator).length;
    if (knownClasses > 0 && thresholds > 0 && thresholds != knownClasses) {
      throw fit.refusal(wrongThresholds(thresholds, knownClasses));
    }
    BinSettings bins = bins(fit, estimator);
    TreeTask task =
        new TreeTask(
            bins,
            settings(estimator),
            boosting,
            classifies ? labels(knownClasses, boosting != null) : InputSpec.Labels.REAL,
            knownClasses,
            thresholds);
    return FitPlan.<Ensemble, T>of(task, (data, result) -> toModel.apply(data, result.model()))
        .identifiedBy(
            identity ->
                identity
                    .with("categories", DigestUtils.sha256Hex(bins.categories().toString()))
                    .with("classes", knownClasses));
  }

  /** How the ranks score an estimator's models. */
  public static Predictor<Ensemble> predictor(
      DecisionTreeParams estimator, FlatTrees.Output output) {
    return new TreePredictor(output, thresholdsOf(estimator));
  }

  /** How many categories each categorical feature has, by the column's metadata. */
  public static Map<Integer, Integer> categoriesOf(StructField features) {
    Map<Integer, Integer> categories = new TreeMap<>();
    for (var feature : ScalaLists.toJava(MetadataUtils.getCategoricalFeatures(features))) {
      categories.put((Integer) feature._1(), (Integer) feature._2());
    }
    return categories;
  }

  static String wrongThresholds(int thresholds, int classes) {
    return "thresholds has %d values, but there are %d classes".formatted(thresholds, classes);
  }

  private static double[] thresholdsOf(Params estimator) {
    return estimator instanceof ProbabilisticClassifierParams classifier
            && classifier.isDefined(classifier.thresholds())
        ? classifier.getThresholds()
        : new double[0];
  }

  private static InputSpec.Labels labels(int knownClasses, boolean boosts) {
    if (boosts) {
      return new InputSpec.Labels(2, "boosting takes two classes");
    }
    return knownClasses > 0
        ? new InputSpec.Labels(knownClasses, "its metadata says")
        : new InputSpec.Labels(
            MAX_INFERRED_CLASSES, "more classes need the metadata that a StringIndexer gives");
  }

  private static BinSettings bins(Fit fit, DecisionTreeParams estimator) {
    CommonParams params = new CommonParams(estimator);
    return new BinSettings(
        params.features(),
        categoriesOf(fit.dataset().schema().apply(params.features())),
        estimator.getMaxBins(),
        estimator.getSeed(),
        params.column(ColumnParam.WEIGHT) != null);
  }

  private static TreeSettings settings(DecisionTreeParams estimator) {
    TreeEnsembleParams ensemble = estimator instanceof TreeEnsembleParams many ? many : null;
    RandomForestParams forest = estimator instanceof RandomForestParams bagged ? bagged : null;
    return new TreeSettings(
        Impurity.valueOf(choice(estimator, "impurity")),
        estimator.getMaxDepth(),
        estimator.getMinInstancesPerNode(),
        estimator.getMinWeightFractionPerNode(),
        estimator.getMinInfoGain(),
        estimator.getMaxMemoryInMB(),
        ensemble == null ? "all" : ensemble.getFeatureSubsetStrategy(),
        forest == null ? 1 : forest.getNumTrees(),
        forest != null && forest.getBootstrap(),
        ensemble == null ? 1 : ensemble.getSubsamplingRate(),
        estimator.getSeed());
  }

  private static Boosting boosting(Fit fit, GBTParams estimator) {
    if (estimator.getMaxIter() == 0) {
      throw fit.refusal("maxIter is 0, and a model needs at least one tree");
    }
    return new Boosting(
        TreeLoss.valueOf(choice(estimator, "lossType")),
        estimator.getMaxIter(),
        estimator.getStepSize(),
        estimator.getValidationTol());
  }

  private static String choice(Params estimator, String name) {
    return ((String) estimator.getOrDefault(estimator.getParam(name))).toUpperCase(Locale.ROOT);
  }
}
