package io.gradring.ml.run;

import io.gradring.ml.param.CommonParams;
import io.gradring.ml.param.CommonParams.ColumnParam;
import io.gradring.ml.score.Predictor;
import org.apache.spark.ml.Model;

/**
 * An estimator whose models the ranks can score, so that a tuner's search takes one run.
 *
 * @param <M> what its task returns
 */
public interface Scorable<M, T extends Model<T>> extends Trainable<T> {
  @Override
  FitPlan<M, T> plan(Fit fit);

  Predictor<M> predictor();

  /** False if it sets rows aside itself, which folds leave no room for. */
  default boolean takesFolds() {
    return new CommonParams(this).column(ColumnParam.VALIDATION) == null;
  }
}
