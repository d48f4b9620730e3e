package io.gradring.ml.run;

import io.gradring.ml.param.RunParams;
import java.lang.reflect.Modifier;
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
public interface Trainable<T extends Model<T>> extends RunParams {
  /** Checks the parameters, and starts no job. */
  FitPlan<?, T> plan(Fit fit);

  /**
   * A new estimator of MLlib's own with this uid. By default it is of the superclass, and there is
   * none if that is abstract.
   */
  @SuppressWarnings("unchecked") // A superclass fits the same model.
  default Optional<Estimator<T>> mllibTwin() {
    Class<?> mllib = getClass().getSuperclass();
    try {
      return Modifier.isAbstract(mllib.getModifiers())
          ? Optional.empty()
          : Optional.of((Estimator<T>) mllib.getConstructor(String.class).newInstance(uid()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot make a " + mllib.getName(), e);
    }
  }

  /** Every estimator inherits this from Spark. */
  StructType transformSchema(StructType schema);
}
