package io.gradring.ml.family.glm;

import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.family.linear.LinearSolution;

/**
 * A fitted generalized linear model.
 *
 * @param inverseDiagonal what MLlib's summary takes standard errors from, or one zero where there
 *     are none
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record GlmSolution(LinearModel linear, double[] inverseDiagonal, int iterations)
    implements LinearSolution {}
