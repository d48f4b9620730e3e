package io.gradring.ml.standin;

import io.gradring.ml.param.RunParams;
import io.gradring.ml.run.RefusedFitException;
import java.util.function.Supplier;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.slf4j.LoggerFactory;

/**
 * A subclass of one of MLlib's estimators, which takes its place. Each is listed in the jar's
 * {@code META-INF/services/org.apache.spark.ml.Estimator}, and has the simple name of its
 * superclass.
 */
public interface StandIn extends RunParams {
  /** Leaves to MLlib all that Gradring refuses, so bad rows also get MLlib's own errors. */
  default <M extends Model<M>> M fitWith(
      Estimator<M> gradring, Dataset<?> data, Supplier<M> mllib) {
    return fitOr(() -> copyValues(gradring, ParamMap.empty()).fit(data), mllib);
  }

  default <M> M fitOr(Supplier<M> gradring, Supplier<M> mllib) {
    try {
      return gradring.get();
    } catch (RefusedFitException refused) {
      LoggerFactory.getLogger(StandIn.class)
          .warn("MLlib fits {}, since Gradring cannot: {}", uid(), refused.reason());
      return mllib.get();
    }
  }

  /** A writer saves the name of the class, so only MLlib's own loads in plain Spark. */
  default MLWriter writeAs(DefaultParamsWritable mllib) {
    copyValues((Params) mllib, ParamMap.empty());
    return mllib.write();
  }
}
