package io.gradring.ml.run;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.param.CommonParams;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.spark.conf.Settings;
import org.apache.spark.sql.Dataset;

/** One fit of an estimator to a data set, as the estimator sees it while it makes its plan. */
public final class Fit {
  final Trainable<?> estimator;
  final CommonParams params;
  final Launcher launcher;
  private final Dataset<?> dataset;

  /** Checks the columns, as an estimator's {@code fit} does. */
  public Fit(Trainable<?> estimator, Dataset<?> dataset) {
    this.estimator = estimator;
    this.params = new CommonParams(estimator);
    this.dataset = dataset;
    this.launcher = Launcher.ofFit(dataset.sparkSession(), "fit " + name());
    estimator.transformSchema(dataset.schema());
  }

  public Dataset<?> dataset() {
    return dataset;
  }

  public Settings settings() {
    return launcher.settings;
  }

  public IllegalArgumentException refusal(String reason) {
    return new RefusedFitException(name(), reason);
  }

  /** The number of classes that the label's metadata gives, or 0. */
  public int knownClasses() {
    return Categories.of(dataset.schema().apply(params.column(ColumnParam.LABEL))).more();
  }

  /** Refuses more first weights than the heaps can hold. Call it before they are made. */
  public void checkWeights(long count) {
    try {
      launcher.heap.beforeSending(count);
    } catch (BadInputException problem) {
      throw refusal(String.valueOf(problem.getMessage()));
    }
  }

  String name() {
    return estimator.getClass().getSimpleName();
  }
}
