package io.gradring.gradient.optimizer;

import io.gradring.Tensor;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.kernel.Kernels;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;

/** An optimizer's moments on one rank, and its step. */
public final class OptimizerState {
  private static final String MEAN = "mean";
  private static final String SQUARE = "square";

  /** The moments, by their names in a checkpoint. */
  public final Map<String, Tensor> moments = new LinkedHashMap<>();

  private final Kernels kernels;
  private final Tensor decision;
  private final OptimizerSpec spec;

  public OptimizerState(GradientBuffers buffers, StepDecision decision, OptimizerSpec spec) {
    this.kernels = buffers.kernels;
    this.decision = decision.state;
    this.spec = spec;
    if (spec.adam() || spec.meanDecay() > 0) {
      moments.put(MEAN, buffers.perParameter());
    }
    if (spec.adam()) {
      moments.put(SQUARE, buffers.perParameter());
    }
  }

  public double rateAt(StepCounts counts) {
    return spec.rateAtStep().applyAsDouble(counts.steps());
  }

  /**
   * Takes a step on that {@code part} of the gradients, the moments and the weights, unless the
   * {@link StepDecision} has skipped it.
   */
  public void descend(double rate, UnaryOperator<Tensor> part, Tensor gradients, Tensor weights) {
    Tensor gradient = part.apply(gradients);
    Tensor moved = part.apply(weights);
    long n = gradient.count();
    if (moments.isEmpty()) {
      kernels.launch(new StepKernels.Descend(n, decision, rate, gradient, moved));
    } else if (!spec.adam()) {
      kernels.launch(
          new StepKernels.Momentum(
              n, decision, rate, spec.meanDecay(), gradient, part.apply(moment(MEAN)), moved));
    } else {
      kernels.launch(
          new StepKernels.Adam(
              n,
              decision,
              rate,
              spec.meanDecay(),
              spec.squareDecay(),
              spec.epsilon(),
              gradient,
              part.apply(moment(MEAN)),
              part.apply(moment(SQUARE)),
              moved));
    }
  }

  private Tensor moment(String name) {
    return Objects.requireNonNull(moments.get(name));
  }
}
