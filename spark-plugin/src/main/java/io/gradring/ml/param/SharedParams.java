package io.gradring.ml.param;

import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;

/**
 * The parameters that every estimator here adds to MLlib's. Each estimator overrides the setters,
 * only so that they return its own type.
 *
 * <p>An interface has no fields, so each call makes its parameter anew. Spark tells parameters
 * apart by their owner and name alone.
 */
public interface SharedParams extends Params {
  /** Each estimator's constructor must call this. */
  static void setDefaults(SharedParams estimator, String precision) {
    estimator.setDefault(estimator.numWorkers(), 0);
    estimator.setDefault(estimator.checkpointDir(), "");
    estimator.setDefault(estimator.checkpointInterval(), 0);
    estimator.setDefault(estimator.precision(), precision);
  }

  default IntParam numWorkers() {
    return new IntParam(
        this,
        "numWorkers",
        "how many workers train; 0 chooses from the size of the data",
        ParamValidators.gtEq(0));
  }

  default int getNumWorkers() {
    return (Integer) getOrDefault(numWorkers());
  }

  /** 0, the default, chooses the number of workers from the size of the data. */
  default SharedParams setNumWorkers(int value) {
    set(numWorkers(), value);
    return this;
  }

  default Param<String> checkpointDir() {
    return ParamFactory.text(
        this,
        "checkpointDir",
        "a folder that all executors see, where a fit keeps checkpoints and resumes from them;"
            + " empty for none");
  }

  default String getCheckpointDir() {
    return getOrDefault(checkpointDir());
  }

  /** A folder that all executors see. A fit with the same data and parameters resumes from it. */
  default SharedParams setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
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
