package io.gradring.ml.glm;

import io.gradring.ml.solution.LinearModel;
import io.gradring.ml.solution.LinearSolution;

/**
 * A fitted generalized linear model.
 *
 * @param inverseDiagonal what MLlib's summary takes standard errors from, or one zero where there
 *     are none
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record GlmSolution(LinearModel linear, double[] inverseDiagonal, int iterations)
    implements LinearSolution {}
