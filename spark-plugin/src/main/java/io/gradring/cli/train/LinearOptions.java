package io.gradring.cli.train;

import io.gradring.cli.option.RunOptions;
import io.gradring.ml.LinearRegression;
import io.gradring.ml.LinearSVC;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.param.shared.HasElasticNetParam;
import org.apache.spark.ml.param.shared.HasFitIntercept;
import org.apache.spark.ml.param.shared.HasMaxIter;
import org.apache.spark.ml.param.shared.HasRegParam;
import org.apache.spark.ml.param.shared.HasTol;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of the linear models, and the estimators that they describe. */
final class LinearOptions {
  @Option(
      names = "--penalty",
      paramLabel = "STRENGTH",
      description = "logistic, linear, svc, glm: MLlib's regParam.")
  private double penalty;

  @Option(
      names = "--l1-ratio",
      paramLabel = "SHARE",
      description =
          "logistic, linear: the penalty's share of L1, from 0 (ridge) to 1 (lasso). Default: 0.")
  private @Nullable Double l1Ratio;

  @Option(
      names = "--iterations",
      paramLabel = "N",
      description = "logistic, linear, svc, glm, kmeans: the most iterations.")
  private int iterations = 100;

  @Option(
      names = "--tolerance",
      paramLabel = "CHANGE",
      description = "logistic, linear, svc, glm, kmeans: MLlib's tol, for stopping early.")
  private double tolerance = 1e-6;

  @Option(
      names = "--no-intercept",
      description = "logistic, linear, svc, glm: fit no constant term.")
  private boolean noIntercept;

  void check(RunOptions options) {
    options.require(penalty >= 0 && Double.isFinite(penalty), "--penalty must be at least 0");
    options.require(iterations > 0, "--iterations must be at least 1");
    options.require(tolerance >= 0 && Double.isFinite(tolerance), "--tolerance must be at least 0");
    if (l1Ratio != null) {

      options.require(l1Ratio >= 0 && l1Ratio <= 1, "--l1-ratio must be from 0 to 1");
      options.require(penalty > 0, "--l1-ratio needs a --penalty above 0");
    }
  }

  FittedModel logistic(Dataset<Row> data, CommonEstimatorParams common) {
    var model = withFlags(new LogisticRegression(), common).fit(data);
    return FittedModel.ofHistory(model, model.summary().objectiveHistory());
  }

  FittedModel linear(Dataset<Row> data, CommonEstimatorParams common) {
    var model = withFlags(new LinearRegression(), common).fit(data);
    return FittedModel.ofHistory(model, model.summary().objectiveHistory());
  }

  FittedModel svc(Dataset<Row> data, CommonEstimatorParams common) {
    var model = withFlags(new LinearSVC(), common).fit(data);
    return FittedModel.ofHistory(model, model.summary().objectiveHistory());
  }

  boolean fitsIntercept() {
    return !noIntercept;
  }

  <E extends HasMaxIter & HasTol> E withStopping(E estimator) {
    estimator.set(estimator.maxIter(), iterations);
    estimator.set(estimator.tol(), tolerance);
    return estimator;
  }

  <E extends SharedParams & HasMaxIter & HasTol & HasRegParam & HasFitIntercept> E withFlags(
      E estimator, CommonEstimatorParams common) {
    estimator.set(estimator.regParam(), penalty);
    estimator.set(estimator.fitIntercept(), !noIntercept);
    if (l1Ratio != null && estimator instanceof HasElasticNetParam elastic) {
      elastic.set(elastic.elasticNetParam(), l1Ratio);
    }
    return common.appliedTo(withStopping(estimator));
  }
}
