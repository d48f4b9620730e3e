package io.gradring.ml.run.task;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Optional;

/**
 * What one rank's {@link FitTask} works with.
 *
 * @param validation the rows that {@code validationIndicatorCol} sets aside
 * @param heap for a model whose size shows only as it grows
 */
public record FitContext(
    InternalCommunicator communicator,
    PackedRows rows,
    DataSummary summary,
    FitRecorder recorder,
    Optional<RowSet> validation,
    SizeCheck heap) {
  /** Refuses a model that the heaps cannot hold. This is a collective call. */
  public interface SizeCheck {
    void check(ModelSize size) throws BadInputException;
  }
}
