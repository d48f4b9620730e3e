package io.gradring.ml.run.task;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowSet;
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
    Optional<RowSet> validation) {}
