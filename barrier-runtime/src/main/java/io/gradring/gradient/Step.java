package io.gradring.gradient;

/**
 * How a pass ended. The outcome is the same on every rank that took part.
 *
 * @param examples those of the step, over all its passes and ranks; 0 while it accumulates
 * @param norm the reduced gradient's, before clipping. Where each rank runs the optimizer on its
 *     own gradient, it is the root mean square of the ranks' norms
 */
public record Step(Outcome outcome, long examples, double norm) {
  /** What became of the pass. */
  public enum Outcome {
    /** The gradients were set aside, because the step has more passes. */
    ACCUMULATED,
    /** The gradients were reduced, and the optimizer, if there is one, has moved the weights. */
    APPLIED,
    /**
     * A gradient was not finite, or no rank had an example. Weights, moments and residuals are as
     * they were, and the gradients mean nothing.
     */
    SKIPPED
  }
}
