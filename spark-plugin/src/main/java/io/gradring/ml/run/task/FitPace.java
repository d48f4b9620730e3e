package io.gradring.ml.run.task;

import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.Params;

/**
 * How fast a fit trained, without the loading of its rows.
 *
 * @param resumedAtStep 0 without a checkpoint
 * @param seconds 0 if the checkpoint was of the finished fit
 */
public record FitPace(long resumedAtStep, double seconds, double examplesPerSecond) {
  /** MLlib's models and summaries have no place for it. */
  private static final Map<Params, FitPace> OF_ESTIMATOR =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** The pace of the last fit of the model's estimator. */
  public static FitPace of(Model<?> model) {
    return Objects.requireNonNull(OF_ESTIMATOR.get(model.parent()));
  }

  public void keepFor(Params estimator) {
    OF_ESTIMATOR.put(estimator, this);
  }
}
