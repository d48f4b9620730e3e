package io.gradring.ml.run;

import io.gradring.ml.fit.FitResult;
import io.gradring.ml.input.InputSpec;
import io.gradring.ml.input.RowGroups;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Dataset;

/**
 * A fit whose parameters are checked. It runs alone, or in one run with others.
 *
 * @param <T> MLlib's model
 */
public final class PreparedFit<T extends Model<T>> {
  /** The first weights of all fits travel in the run's task. */
  private static final long MOST_SENT_WEIGHTS = 1 << 22;

  private final Fit fit;
  private final TaskSpec<?> spec;
  private final InputSpec input;
  private final BiFunction<Dataset<?>, FitResult<?>, T> maker;

  @SuppressWarnings("unchecked") // A result comes from this very task.
  <M> PreparedFit(
      Fit fit, TaskSpec<M> spec, InputSpec input, BiFunction<Dataset<?>, FitResult<M>, T> maker) {
    this.fit = fit;
    this.spec = spec;
    this.input = input;
    this.maker = (data, result) -> maker.apply(data, (FitResult<M>) result);
  }

  /** Divides the fits, by their indices, into those that can share a run. */
  public static List<List<Integer>> runsOf(List<? extends PreparedFit<?>> fits) {
    List<List<Integer>> runs = new ArrayList<>();
    for (int index = 0; index < fits.size(); index++) {
      PreparedFit<?> next = fits.get(index);
      List<Integer> run =
          runs.stream()
              .filter(other -> next.canJoin(fits.get(other.get(0)), other.size()))
              .findFirst()
              .orElseGet(ArrayList::new);
      if (run.isEmpty()) {
        runs.add(run);
      }
      run.add(index);
    }
    return runs;
  }

  public TaskSpec<?> spec() {
    return spec;
  }

  /** As an estimator's {@code train} does it. */
  public T runAlone() {
    FitResult<?> result = run(new FitEach(List.of(spec))).get(0);
    fit.report(result);
    return maker.apply(fit.dataset(), result);
  }

  /** Runs a job on this fit's rows, in the given groups. */
  public <R> R run(RowJob<R> job, RowGroups groups) {
    return fit.run(job, input.in(groups));
  }

  <R> R run(RowJob<R> job) {
    return fit.run(job, input);
  }

  /** The model as an estimator's {@code fit} returns it, with a summary on {@code data}. */
  @SuppressWarnings("unchecked") // The estimator prepared this fit.
  public T model(Dataset<?> data, FitResult<?> result) {
    fit.report(result);
    return maker
        .apply(fit.withDoubleColumns(data), result)
        .setParent((Estimator<T>) fit.estimator());
  }

  private boolean canJoin(PreparedFit<?> other, int sharing) {
    return input.equals(other.input)
        && spec.task().sharesRowsWith(other.spec.task())
        && Objects.equals(spec.config().folder(), other.spec.config().folder())
        && fit.estimator().getNumWorkers() == other.fit.estimator().getNumWorkers()
        && (sharing + 1L) * Math.max(fit.sentWeights(), other.fit.sentWeights())
            <= MOST_SENT_WEIGHTS;
  }
}
