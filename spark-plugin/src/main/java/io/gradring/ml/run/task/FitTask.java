package io.gradring.ml.run.task;

import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import java.io.IOException;
import java.io.Serializable;

/**
 * What every rank does in one fit, and what it needs of the run. Each family implements it.
 *
 * @param <M> the numbers of the fitted model, in records and arrays
 */
public interface FitTask<M> extends Serializable {
  RowForm rowForm();

  /** The driver chooses the number of workers from this. */
  Workload workload(InputSize input);

  /** The ranks check this against their heaps. The rows keep {@code columns} of the features. */
  ModelSize modelSize(DataSummary summary, int columns);

  /** Suits the loaded rows to this task's passes, before they are sealed. */
  void arrange(RowStore rows, DataSummary summary, SolverConfig config);

  /** Only rank 0's model is used. */
  M run(FitContext context) throws BadInputException, IOException;

  /** Refuses a size of the vectors in a column, as soon as the first rows are read. */
  default void checkColumns(String features, int columns) throws BadInputException {
    if (columns == 0) {
      throw new BadInputException(
          "the column '" + features + "' has vectors of size 0. It must be at least 1");
    }
  }

  /** Whether both want their rows kept and arranged alike. Such tasks are of one class. */
  default boolean sharesRowsWith(FitTask<?> other) {
    return getClass() == other.getClass() && rowForm().equals(other.rowForm());
  }

  /** What its progress counts. */
  default String stepName() {
    return "iteration";
  }
}
