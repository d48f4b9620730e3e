package io.gradring.gradient.sync;

/**
 * How a step ended.
 *
 * @param examples over all its passes and ranks
 * @param norm the gradient's, before clipping
 */
public record StepResult(boolean applied, long examples, double norm) {}
