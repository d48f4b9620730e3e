package io.gradring.gradient.optimizer;

import io.gradring.Tensor;
import io.gradring.gradient.buffer.Bucket;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.kernel.Kernels;
import java.util.Collection;
import java.util.List;

/** Copies of state that buckets change before it is known whether their step will be skipped. */
public final class StateBackup {
  private record Kept(Tensor live, Tensor copy) {}

  private final Kernels kernels;
  private final StepDecision decision;
  private final List<Kept> kept;

  public StateBackup(GradientBuffers buffers, StepDecision decision, Collection<Tensor> state) {
    this.kernels = buffers.kernels;
    this.decision = decision;
    this.kept = state.stream().map(live -> new Kept(live, buffers.perParameter())).toList();
  }

  public void keep(Bucket bucket) {
    kept.forEach(state -> kernels.copy(bucket.in(state.live()), bucket.in(state.copy())));
  }

  /** Every bucket must have been kept in this step. */
  public void rollBack() {
    kept.forEach(state -> kernels.copy(state.copy(), state.live()));
  }

  /** As {@link #rollBack}, by the device's decision. */
  public void rollBackIfSkipped() {
    kept.forEach(state -> decision.restoreIfSkipped(state.copy(), state.live()));
  }
}
