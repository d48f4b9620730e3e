package io.gradring.spark.driver;

/**
 * How long an attempt has waited for task slots. The stages that make the input do not count, and
 * neither does a gang's wait for the application's other runs. Times are {@code System.nanoTime}.
 *
 * @param inputNanos how long those stages took
 */
record StartProgress(long inputNanos, long waitingSince, long lastArrival, Status status) {
  enum Phase {
    MAKING_INPUT,
    WAITING,
    /** Spark has launched a barrier stage's tasks, and no rank has reported yet. */
    LAUNCHED,
    /** From here on the ranks enforce the deadline. */
    STARTED
  }

  /** What one poll shows. The numbers are a gang's tasks that have slots, and the other runs'. */
  record Status(Phase phase, int arrived, int othersRunning, int othersStarting) {
    static Status of(Phase phase) {
      return new Status(phase, 0, 0, 0);
    }
  }

  static StartProgress beginningAt(long now) {
    return new StartProgress(0, now, now, Status.of(Phase.MAKING_INPUT));
  }

  /** {@code began} is when the attempt did. */
  StartProgress next(long began, long now, Status seen) {
    boolean makingInput = seen.phase == Phase.MAKING_INPUT;
    return new StartProgress(
        makingInput ? now - began : inputNanos,
        makingInput || seen.othersRunning > 0 ? now : waitingSince,
        seen.arrived > status.arrived ? now : lastArrival,
        seen);
  }
}
