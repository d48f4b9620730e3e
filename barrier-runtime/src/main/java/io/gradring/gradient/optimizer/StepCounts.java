package io.gradring.gradient.optimizer;

/**
 * The steps taken so far, and how many of them the host did not skip. The device may have skipped
 * some of those; see {@link StepDecision#skipped}.
 */
public record StepCounts(long steps, long applied) {
  public StepCounts after(boolean skipped) {
    return new StepCounts(steps + 1, applied + (skipped ? 0 : 1));
  }
}
