package io.gradring.ml.run;

import io.gradring.ml.param.SharedParams;
import org.apache.spark.ml.Model;

/**
 * An estimator whose fits can share a run.
 *
 * @param <T> MLlib's model
 */
public interface Trainable<T extends Model<T>> extends SharedParams {
  /** Checks the parameters, and starts no job. */
  PreparedFit<T> prepare(Fit fit);
}
