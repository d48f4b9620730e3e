package io.gradring.ml.family.linear;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.SharedPasses;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.TaskGroup;
import io.gradring.ml.run.task.Workload;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;

/** A fit of a linear model, which can share its passes over the rows with others of its kind. */
public interface LinearTask<M> extends SharedPasses<M> {
  PendingFit<M> begin(FitContext context) throws BadInputException;

  /** Begins each of the tasks, which are of this one's class, in its context. */
  default List<PendingFit<M>> beginAll(List<LinearTask<M>> tasks, List<FitContext> contexts)
      throws BadInputException {
    List<PendingFit<M>> fits = new ArrayList<>();
    for (int i = 0; i < tasks.size(); i++) {
      fits.add(tasks.get(i).begin(contexts.get(i)));
    }
    return fits;
  }

  /** The coefficients for each feature. */
  default int width(DataSummary summary) {
    return 1;
  }

  /**
   * Turns a model of {@link MergedColumns} into that of the features. It is empty if the solver
   * would take other steps on them.
   */
  default Optional<BiFunction<M, MergedColumns, M>> unmerging() {
    return Optional.empty();
  }

  @Override
  default Workload workload(InputSize input) {
    return Workload.perFeature(input, 1);
  }

  @Override
  default ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns, width(summary), "classes");
  }

  @Override
  default void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    LinearProblem.arrange(rows, summary, config, width(summary));
  }

  @Override
  default M run(FitContext context) throws BadInputException {
    return PendingFit.finish(List.of(begin(context))).get(0);
  }

  @Override
  default TaskGroup<M> group(
      InternalCommunicator communicator,
      List<FitTask<M>> tasks,
      RowSet rows,
      boolean checkpointed) {
    return new LinearGroup<>(
        communicator,
        tasks.stream().map(task -> (LinearTask<M>) task).toList(),
        rows,
        checkpointed);
  }
}
