package io.gradring.gradient.sync;

import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.optimizer.StepCounts;
import io.gradring.gradient.optimizer.StepDecision;
import java.util.Optional;

/**
 * What a step does with the ranks' mean gradients. Steps without examples do not get here, but a
 * rank without any does, with gradients of zero.
 */
public interface UpdateStrategy {
  /** Whether a bucket can be sent before the others are ready. */
  boolean overlaps();

  /** Whether a step needs no result on the host, so that all of it can be queued on a stream. */
  default boolean neverWaits() {
    return false;
  }

  /** Called for each bucket in turn, perhaps on the communication thread. */
  void send(Bucket bucket, ExampleCounts examples, StepCounts counts);

  /** Ends a step whose buckets have all been sent. Empty if the {@link StepDecision} decides it. */
  Optional<StepResult> endStep(ExampleCounts examples, StepCounts counts);

  /** Makes the weights alike on all ranks, if steps leave them different. */
  default void averageWeights() {}

  void declare(SavedState state);
}
