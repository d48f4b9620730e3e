package io.gradring.ml.fit;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.PackedRows;

/** What one rank's {@link FitTask} works with. */
public record FitContext(
    InternalCommunicator communicator,
    PackedRows rows,
    DataSummary summary,
    FitRecorder recorder) {}
