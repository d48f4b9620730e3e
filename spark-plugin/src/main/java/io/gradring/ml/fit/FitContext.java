package io.gradring.ml.fit;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowSet;
import java.util.Optional;

/**
 * What one rank's {@link FitTask} works with.
 *
 * @param validation the rows that {@code validationIndicatorCol} sets aside
 */
public record FitContext(
    InternalCommunicator communicator,
    PackedRows rows,
    DataSummary summary,
    FitRecorder recorder,
    Optional<RowSet> validation) {
  public FitContext(
      InternalCommunicator communicator,
      PackedRows rows,
      DataSummary summary,
      FitRecorder recorder) {
    this(communicator, rows, summary, recorder, Optional.empty());
  }
}
