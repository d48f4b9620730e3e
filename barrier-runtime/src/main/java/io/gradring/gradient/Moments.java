package io.gradring.gradient;

import io.gradring.Tensor;
import io.gradring.core.Kernels;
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

  private final Kernels kernels;
  private final Optimizer optimizer;

  Moments(Workspace space, Optimizer optimizer) {
    this.kernels = space.kernels;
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

  /** Takes a step on that {@code part} of the gradients, the moments and the weights. */
  void descend(
      Clock clock, double rate, UnaryOperator<Tensor> part, Tensor gradients, Tensor weights) {
    Tensor gradient = part.apply(gradients);
    Tensor moved = part.apply(weights);
    if (tensors.isEmpty()) {
      kernels.combine(-rate, gradient, 1, moved);
    } else if (optimizer.rule == Optimizer.Rule.SGD) {
      kernels.momentum(rate, optimizer.meanDecay, gradient, part.apply(moment(MEAN)), moved);
    } else {
      // StrictMath: every rank must get the same bits, whatever its CPU.
      double number = (double) clock.applied() + 1;
      double meanBias = 1 - StrictMath.pow(optimizer.meanDecay, number);
      double rootSquareBias = Math.sqrt(1 - StrictMath.pow(optimizer.squareDecay, number));
      kernels.adam(
          rate * rootSquareBias / meanBias,
          optimizer.meanDecay,
          optimizer.squareDecay,
          optimizer.epsilon * rootSquareBias,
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
