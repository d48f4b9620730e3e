package io.gradring.ml.run;

import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.run.task.FitTask;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Dataset;

/**
 * What an estimator asks of a run.
 *
 * @param toModel makes MLlib's model, with a summary on the given rows
 * @param toRows converts the columns that the ranks cannot read as they are
 * @param identity adds whatever shapes the result and is neither a parameter nor in the rows, so
 *     that the fit gets checkpoints of its own
 * @param sentWeights how many first weights travel in the task
 * @param <M> what the ranks return
 * @param <T> MLlib's model
 */
public record FitPlan<M, T extends Model<T>>(
    FitTask<M> task,
    BiFunction<Dataset<?>, FitResult<M>, T> toModel,
    UnaryOperator<Dataset<?>> toRows,
    Function<FitIdentity, FitIdentity> identity,
    long sentWeights) {

  public static <M, T extends Model<T>> FitPlan<M, T> of(
      FitTask<M> task, BiFunction<Dataset<?>, FitResult<M>, T> toModel) {
    return new FitPlan<>(task, toModel, rows -> rows, parameters -> parameters, 0);
  }

  public FitPlan<M, T> reading(UnaryOperator<Dataset<?>> converted) {
    return new FitPlan<>(task, toModel, converted, identity, sentWeights);
  }

  public FitPlan<M, T> identifiedBy(UnaryOperator<FitIdentity> more) {
    return new FitPlan<>(task, toModel, toRows, identity.andThen(more), sentWeights);
  }

  public FitPlan<M, T> sending(long weights) {
    return new FitPlan<>(task, toModel, toRows, identity, weights);
  }
}
