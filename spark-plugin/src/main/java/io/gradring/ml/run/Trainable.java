package io.gradring.ml.run;

import io.gradring.ml.param.SharedParams;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.types.StructType;

/**
 * An estimator that a run can fit. These methods are internal, as their types are, and may change
 * in any release.
 *
 * @param <T> MLlib's model
 */
public interface Trainable<T extends Model<T>> extends SharedParams {
  /** Checks the parameters, and starts no job. */
  FitPlan<?, T> plan(Fit fit);

  /** A new estimator of MLlib's own with this uid, or empty if MLlib has none like this. */
  Optional<Estimator<T>> mllibTwin();

  /** Every estimator inherits this from Spark. */
  StructType transformSchema(StructType schema);
}
