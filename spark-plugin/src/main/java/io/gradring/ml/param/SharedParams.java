package io.gradring.ml.param;

import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;

/** What the estimators with a solver add to {@link RunParams}: all but the trees. */
public interface SharedParams extends RunParams {
  /** Each estimator's constructor must call this. */
  static void setDefaults(SharedParams estimator, String precision) {
    RunParams.setDefaults(estimator);
    estimator.setDefault(estimator.checkpointInterval(), 0);
    estimator.setDefault(estimator.precision(), precision);
  }

  default IntParam checkpointInterval() {
    return new IntParam(
        this,
        "checkpointInterval",
        "the steps between checkpoints; 0 is 10 iterations, or an epoch of mini-batches",
        ParamValidators.gtEq(0));
  }

  default int getCheckpointInterval() {
    return (Integer) getOrDefault(checkpointInterval());
  }

  /**
   * The steps between checkpoints. 0, the default, is 10 iterations, or an epoch of mini-batches.
   */
  default SharedParams setCheckpointInterval(int value) {
    set(checkpointInterval(), value);
    return this;
  }

  default Param<String> precision() {
    return ParamFactory.oneOf(
        this,
        "precision",
        "the type that rows are kept and multiplied in: float64 or float32",
        "float64",
        "float32");
  }

  default String getPrecision() {
    return getOrDefault(precision());
  }

  /** {@code float64}, the default, or {@code float32}, which halves the memory of dense rows. */
  default SharedParams setPrecision(String value) {
    set(precision(), value);
    return this;
  }
}
