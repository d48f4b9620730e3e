package io.gradring.ml.fit;

import io.gradring.ml.data.BadInputException;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;

/**
 * What the ranks do with rows that they have loaded once.
 *
 * @param <R> what rank 0 returns, in records, arrays and {@code ArrayList}s
 */
public interface RowJob<R> extends Serializable {
  /** They share their rows, so the first decides how those are kept. */
  List<TaskSpec<?>> tasks();

  /** How many models go to the driver. */
  int returnedModels();

  R run(LoadedRows rows) throws BadInputException, IOException;
}
