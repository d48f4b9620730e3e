package io.gradring.gradient.optimizer;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.kernel.Kernels;
import org.jspecify.annotations.Nullable;

/**
 * Whether a step is clipped or skipped, as the device decides it. Only {@link #norm} and {@link
 * #skipped} wait for the device.
 */
public final class StepDecision {
  final Tensor state;

  private final Kernels kernels;
  private final double postScale;
  private final double clipNorm;
  private final @Nullable OptimizerSpec optimizer;

  /** An infinite {@code clipNorm} means no clipping. */
  public StepDecision(
      GradientBuffers buffers,
      double postScale,
      double clipNorm,
      @Nullable OptimizerSpec optimizer) {
    this.state = buffers.tensor(DataType.FLOAT64, StepKernels.STATE_COUNT);
    this.kernels = buffers.kernels;
    this.postScale = postScale;
    this.clipNorm = clipNorm;
    this.optimizer = optimizer;
  }

  /** Where the squared norm is added up for the next decision. */
  public Tensor square() {
    return state.slice(StepKernels.SQUARE, 1);
  }

  /** With nothing added to {@link #square}, it lets the optimizer take the step. */
  public void decide(StepCounts counts) {
    kernels.launch(
        new StepKernels.DecideStep(
            1,
            postScale,
            clipNorm,
            optimizer == null ? 0 : optimizer.meanDecay(),
            optimizer == null ? 0 : optimizer.squareDecay(),
            counts.applied() + 1,
            state));
  }

  /** Applies the post-scale and the clipping. */
  public void clip(Tensor gradients) {
    if (postScale != 1 || Double.isFinite(clipNorm)) {
      kernels.launch(new StepKernels.Clip(gradients.count(), state, gradients));
    }
  }

  public void restoreIfSkipped(Tensor copy, Tensor live) {
    kernels.launch(new StepKernels.Restore(copy.count(), state, copy, live));
  }

  public double norm() {
    return GradientBuffers.read(state.slice(StepKernels.NORM, 1));
  }

  /** How many steps it has skipped since the last {@link #clear}. */
  public long skipped() {
    return (long) GradientBuffers.read(state.slice(StepKernels.SKIPPED_STEPS, 1));
  }

  public void clear() {
    kernels.fill(state, 0);
  }
}
