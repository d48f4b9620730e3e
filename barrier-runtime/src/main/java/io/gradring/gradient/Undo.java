package io.gradring.gradient;

import io.gradring.Tensor;
import io.gradring.core.Kernels;
import java.util.Collection;
import java.util.List;

/** Copies of state that buckets change before it is known whether their step will be skipped. */
final class Undo {
  private record Kept(Tensor live, Tensor copy) {}

  private final Kernels kernels;
  private final StepState decision;
  private final List<Kept> kept;

  Undo(Workspace space, Collection<Tensor> state) {
    this.kernels = space.kernels;
    this.decision = space.state;
    this.kept = state.stream().map(live -> new Kept(live, space.perParameter())).toList();
  }

  void keep(Bucket bucket) {
    kept.forEach(state -> kernels.copy(bucket.in(state.live()), bucket.in(state.copy())));
  }

  /** Every bucket must have been kept in this step. */
  void rollBack() {
    kept.forEach(state -> kernels.copy(state.copy(), state.live()));
  }

  /** As {@link #rollBack}, by the device's decision. */
  void rollBackIfSkipped() {
    kept.forEach(state -> decision.kernels.restore(state.copy(), state.live()));
  }
}
