package io.gradring.gradient;

/**
 * The steps taken so far, and how many of them the host did not skip. The device may have skipped
 * some of those; see {@link StepState#skipped}.
 */
record Clock(long steps, long applied) {
  Clock after(boolean skipped) {
    return new Clock(steps + 1, applied + (skipped ? 0 : 1));
  }
}
