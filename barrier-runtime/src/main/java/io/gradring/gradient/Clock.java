package io.gradring.gradient;

/** The steps taken so far, and how many of them were not skipped. */
record Clock(long steps, long applied) {
  Clock after(Step step) {
    return new Clock(steps + 1, applied + (step.outcome() == Step.Outcome.APPLIED ? 1 : 0));
  }
}
