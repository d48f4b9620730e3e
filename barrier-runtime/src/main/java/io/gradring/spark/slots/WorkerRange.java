package io.gradring.spark.slots;

/** How many workers a run may have. It takes as many as there is room for. */
public record WorkerRange(int min, int max) {
  public WorkerRange {
    if (min < 1) {
      throw new IllegalArgumentException("Cannot run " + min + " workers: a run needs at least 1");
    }
    if (max < min) {
      throw new IllegalArgumentException(
          "Cannot run from "
              + min
              + " to "
              + max
              + " workers: the most must not be below the least");
    }
  }

  public static WorkerRange exactly(int workers) {
    return new WorkerRange(workers, workers);
  }

  public boolean isFixed() {
    return min == max;
  }

  /** The same, with no more than {@code limit} unless the minimum is above that. */
  public WorkerRange atMost(int limit) {
    return new WorkerRange(min, Math.max(min, Math.min(max, limit)));
  }
}
