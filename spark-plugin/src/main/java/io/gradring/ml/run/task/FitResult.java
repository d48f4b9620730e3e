package io.gradring.ml.run.task;

import java.util.List;

/** A fitted model's numbers, and the objective at the start and after each iteration. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record FitResult<M>(M model, double[] history, FitPace pace, List<String> warnings) {}
