package io.gradring.ml.pipeline;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.run.FitEach;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.feature.column.Fitted;
import java.io.IOException;
import io.gradring.ml.rows.input.InputSpec;
import java.util.List;
import io.gradring.ml.run.RankRun;
import io.gradring.ml.feature.column.RawRows;
import java.io.Serializable;
import io.gradring.ml.run.TaskSpec;

/** The fit of a pipeline's estimator to all of the ranks' raw rows. */
public record Training(Encoding encoding, InputSpec input, TaskSpec<?> task)
    implements Serializable {
  /** Returns one result, and frees the raw rows. This is a collective call. */
  public List<FitResult<?>> run(RankRun rank, RawRows rows, Fitted[] fitted)
      throws BadInputException, IOException {
    return rank.fit(
        new FitEach(List.of(task)),
        input,
        encoding.classes().count(fitted),
        encoding.blocks(rows, fitted, input, null, true));
  }
}
