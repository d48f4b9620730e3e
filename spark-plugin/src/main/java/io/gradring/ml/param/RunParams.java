package io.gradring.ml.param;

import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.param.shared.HasSeed;

/**
 * The parameters that every estimator here adds to MLlib's. Each estimator overrides the setters,
 * only so that they return its own type.
 *
 * <p>An interface has no fields, so each call makes its parameter anew. Spark tells parameters
 * apart by their owner and name alone.
 */
public interface RunParams extends Params {
  /** Each estimator's constructor must call this. */
  static void setDefaults(RunParams estimator) {
    estimator.setDefault(estimator.numWorkers(), 0);
    estimator.setDefault(estimator.checkpointDir(), "");
  }

  /** MLlib derives the default seed from the name of the class, which a subclass would change. */
  static void keepMllibsSeed(HasSeed estimator) {
    estimator.setDefault(
        estimator.seed(), (long) estimator.getClass().getSuperclass().getName().hashCode());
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
  default RunParams setNumWorkers(int value) {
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
  default RunParams setCheckpointDir(String value) {
    set(checkpointDir(), value);
    return this;
  }
}
