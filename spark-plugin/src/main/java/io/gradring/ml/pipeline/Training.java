package io.gradring.ml.pipeline;

import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RawRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.run.FitEach;
import io.gradring.ml.run.RankRun;
import io.gradring.ml.run.TaskSpec;
import io.gradring.ml.run.task.FitResult;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;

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
