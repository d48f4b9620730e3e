package io.gradring.gradient;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.StepKernels;

/**
 * What the device has decided of the steps. Only {@link #norm} and {@link #skipped} wait for it.
 */
final class StepState {
  final StepKernels kernels;
  private final Workspace space;
  private final Tensor state;

  StepState(Workspace space) {
    this.space = space;
    this.state = space.tensor(DataType.FLOAT64, StepKernels.STATE_COUNT);
    this.kernels = new StepKernels(space.communicator, state);
  }

  /** Where the squared norm is added up for the next decision. */
  Tensor square() {
    return state.slice(StepKernels.SQUARE, 1);
  }

  /** With nothing added to {@link #square}, it lets the optimizer take the step. */
  void decide(Clock clock) {
    Optimizer optimizer = space.plan.optimizer();
    kernels.decide(
        space.plan.postScale(),
        space.plan.clipNorm(),
        optimizer == null ? 0 : optimizer.meanDecay,
        optimizer == null ? 0 : optimizer.squareDecay,
        clock.applied() + 1);
  }

  double norm() {
    return Workspace.read(state.slice(StepKernels.NORM, 1));
  }

  /** Since the last {@link #clear}. */
  long skipped() {
    return (long) Workspace.read(state.slice(StepKernels.SKIPPED_STEPS, 1));
  }

  void clear() {
    space.kernels.fill(state, 0);
  }
}
