package io.gradring.ml.run;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.LoadedRows.Request;
import io.gradring.ml.run.task.FitResult;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Fits each task to all training rows. */
public record FitEach(List<TaskSpec<?>> tasks) implements RowJob<List<FitResult<?>>> {
  @Override
  public int returnedModels() {
    return tasks.size();
  }

  @Override
  public List<FitResult<?>> run(LoadedRows rows) throws BadInputException, IOException {
    List<FitResult<?>> results = new ArrayList<>();
    rows.expectFits(tasks.size());
    rows.fit(
        tasks.stream().<Request<?>>map(spec -> new Request<>(spec, results::add)).toList(),
        rows.whole());
    return results;
  }
}
