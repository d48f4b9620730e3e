package io.gradring.gradient;

import io.gradring.Tensor;
import io.gradring.core.StepKernels;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;

/** An optimizer at work: its moments, and its step. */
final class Moments {
  private static final String MEAN = "mean";
  private static final String SQUARE = "square";

  /** By their names in a checkpoint. */
  final Map<String, Tensor> tensors = new LinkedHashMap<>();

  private final StepKernels kernels;
  private final Optimizer optimizer;

  Moments(Workspace space, Optimizer optimizer) {
    this.kernels = space.state.kernels;
    this.optimizer = optimizer;
    if (optimizer.rule == Optimizer.Rule.ADAM || optimizer.meanDecay > 0) {
      tensors.put(MEAN, space.perParameter());
    }
    if (optimizer.rule == Optimizer.Rule.ADAM) {
      tensors.put(SQUARE, space.perParameter());
    }
  }

  double rateAt(Clock clock) {
    return optimizer.rateAt(clock.steps());
  }

  /**
   * Takes a step on that {@code part} of the gradients, the moments and the weights, as the {@link
   * StepState} has decided.
   */
  void descend(double rate, UnaryOperator<Tensor> part, Tensor gradients, Tensor weights) {
    Tensor gradient = part.apply(gradients);
    Tensor moved = part.apply(weights);
    if (tensors.isEmpty()) {
      kernels.descend(rate, gradient, moved);
    } else if (optimizer.rule == Optimizer.Rule.SGD) {
      kernels.momentum(rate, optimizer.meanDecay, gradient, part.apply(moment(MEAN)), moved);
    } else {
      kernels.adam(
          rate,
          optimizer.meanDecay,
          optimizer.squareDecay,
          optimizer.epsilon,
          gradient,
          part.apply(moment(MEAN)),
          part.apply(moment(SQUARE)),
          moved);
    }
  }

  private Tensor moment(String name) {
    return Objects.requireNonNull(tensors.get(name));
  }
}
