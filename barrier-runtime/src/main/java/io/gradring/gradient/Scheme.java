package io.gradring.gradient;

import io.gradring.Op;
import java.util.Optional;

/**
 * What a step does with the ranks' mean gradients. Steps without examples do not get here, but a
 * rank without any does, with gradients of zero.
 */
interface Scheme {
  /** Whether a bucket can be sent before the others are ready. */
  boolean overlaps();

  /** Whether a step needs no result on the host, so that all of it can be queued on a stream. */
  default boolean neverWaits() {
    return false;
  }

  /** Called for each bucket in turn, perhaps on the communication thread. */
  void send(Bucket bucket, Census census, Clock clock);

  /** Ends a step whose buckets have all been sent. Empty if the {@link StepState} decides it. */
  Optional<Step> conclude(Census census, Clock clock);

  /** Makes the weights alike on all ranks, if steps leave them different. */
  default void reunite() {}

  void declare(SavedState state);

  static Scheme of(Workspace space) {
    Optimizer optimizer = space.plan.optimizer();
    if (optimizer == null) {
      return new ReducedGradients(space, null);
    }
    space.weights();
    Moments moments = new Moments(space, optimizer);
    if (space.plan.op() == Op.ADASUM) {
      return new CombinedUpdates(space, moments);
    }
    return space.plan.compression().kind == Compression.Kind.PARTIAL
        ? new PartialUpdate(space, moments)
        : new ReducedGradients(space, moments);
  }
}
