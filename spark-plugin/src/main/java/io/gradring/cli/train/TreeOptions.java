package io.gradring.cli.train;

import io.gradring.cli.option.RunOptions;
import io.gradring.ml.DecisionTreeClassifier;
import io.gradring.ml.DecisionTreeRegressor;
import io.gradring.ml.GBTClassifier;
import io.gradring.ml.GBTRegressor;
import io.gradring.ml.RandomForestClassifier;
import io.gradring.ml.RandomForestRegressor;
import io.gradring.ml.family.tree.TreePlans;
import io.gradring.ml.param.RunParams;
import java.util.Map;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.tree.DecisionTreeParams;
import org.apache.spark.ml.tree.TreeEnsembleParams;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import picocli.CommandLine.Option;

/** The flags of trees, and the estimators that they describe. */
final class TreeOptions {
  private static final int MAX_DEPTH = 30;

  @Option(
      names = "--regression",
      description = "tree, forest, boosting: the label is a number, and not a class.")
  private boolean regression;

  @Option(
      names = "--depth",
      paramLabel = "N",
      description = "tree, forest, boosting: the most splits above a leaf.")
  private int depth = 5;

  @Option(
      names = "--bins",
      paramLabel = "N",
      description =
          "tree, forest, boosting: the most ranges that a number is cut into. A column with more"
              + " categories raises it.")
  private int bins = 32;

  @Option(names = "--trees", paramLabel = "N", description = "forest, boosting: how many.")
  private int trees = 20;

  @Option(
      names = "--subsample",
      paramLabel = "SHARE",
      description = "forest, boosting: the size of each tree's sample of the rows.")
  private double subsample = 1;

  @Option(
      names = "--shrinkage",
      paramLabel = "FACTOR",
      description = "boosting: the weight of each later tree, MLlib's stepSize.")
  private double shrinkage = 0.1;

  void check(RunOptions options) {
    options.require(depth >= 0 && depth <= MAX_DEPTH, "--depth must be from 0 to " + MAX_DEPTH);
    options.require(bins >= 2, "--bins must be at least 2");
    options.require(trees > 0, "--trees must be at least 1");
    options.require(subsample > 0 && subsample <= 1, "--subsample must be above 0, and at most 1");
    options.require(shrinkage > 0 && shrinkage <= 1, "--shrinkage must be above 0, and at most 1");
  }

  boolean predictsNumbers() {
    return regression;
  }

  FittedModel tree(Dataset<Row> rows, long seed, CommonEstimatorParams common) {
    return regression
        ? fit(new DecisionTreeRegressor(), 1, rows, seed, common)
        : fit(new DecisionTreeClassifier(), 1, rows, seed, common);
  }

  FittedModel forest(Dataset<Row> rows, long seed, CommonEstimatorParams common) {
    return regression
        ? fit(new RandomForestRegressor().setNumTrees(trees), trees, rows, seed, common)
        : fit(new RandomForestClassifier().setNumTrees(trees), trees, rows, seed, common);
  }

  FittedModel boosting(Dataset<Row> rows, long seed, CommonEstimatorParams common) {
    return regression
        ? fit(
            new GBTRegressor().setMaxIter(trees).setStepSize(shrinkage), trees, rows, seed, common)
        : fit(
            new GBTClassifier().setMaxIter(trees).setStepSize(shrinkage),
            trees,
            rows,
            seed,
            common);
  }

  private <E extends Estimator<?> & DecisionTreeParams & RunParams> FittedModel fit(
      E estimator, int count, Dataset<Row> rows, long seed, CommonEstimatorParams common) {
    estimator.set(estimator.maxDepth(), depth);
    estimator.set(
        estimator.maxBins(),
        TreePlans.categoriesOf(rows.schema().apply("features")).values().stream()
            .reduce(bins, Math::max));
    estimator.set(estimator.seed(), seed);
    if (estimator instanceof TreeEnsembleParams ensemble) {
      ensemble.set(ensemble.subsamplingRate(), subsample);
    }
    return new FittedModel(
        common.appliedTo(estimator).fit(rows), Map.of("trees", count), Double.NaN);
  }
}
