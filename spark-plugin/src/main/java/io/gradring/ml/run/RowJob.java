package io.gradring.ml.run;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitTask;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;

/**
 * What the ranks do with rows that they have loaded once.
 *
 * @param <R> what rank 0 returns, in records, arrays and {@code ArrayList}s
 */
public interface RowJob<R> extends Serializable {
  /** Each {@link FitTask#sharesRowsWith} the others. */
  List<TaskSpec<?>> tasks();

  /** How many models go to the driver. */
  int returnedModels();

  R run(LoadedRows rows) throws BadInputException, IOException;
}
