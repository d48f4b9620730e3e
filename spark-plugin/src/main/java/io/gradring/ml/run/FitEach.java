package io.gradring.ml.run;

import io.gradring.ml.fit.FitResult;
import io.gradring.ml.input.BadInputException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Fits each task to all training rows. */
record FitEach(List<TaskSpec<?>> tasks) implements RowJob<List<FitResult<?>>> {
  @Override
  public int returnedModels() {
    return tasks.size();
  }

  @Override
  public List<FitResult<?>> run(LoadedRows rows) throws BadInputException, IOException {
    List<FitResult<?>> results = new ArrayList<>();
    rows.expectFits(tasks.size());
    rows.fit(tasks, rows.whole(), (index, result) -> results.add(result));
    return results;
  }
}
