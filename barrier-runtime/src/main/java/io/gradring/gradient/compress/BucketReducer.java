package io.gradring.gradient.compress;

import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.optimizer.StepDecision;

/** Reduces buckets over the ranks, in full or compressed. */
public interface BucketReducer {
  /** Replaces each rank's values with the sum, or the Adasum, of all ranks' scaled ones. */
  void reduce(Bucket bucket, double scale, Tensor values);

  /**
   * Forgets a step in which every bucket was reduced, if the {@link StepDecision} has skipped it.
   */
  default void rollBackIfSkipped() {}

  /** Whether it needs no result on the host. */
  default boolean neverWaits() {
    return true;
  }

  /** Adds what it needs to resume. */
  default void declare(SavedState state) {}
}
