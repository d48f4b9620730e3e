package io.gradring.ml.family.loss;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;

/** A loss over rows' margins. Each row of z, plus the offsets, has one example's margins. */
public interface MarginLoss {
  /**
   * Adds {@code scale} times the weighted loss to the total, and leaves the slopes of that in z.
   */
  void apply(Tensor offsets, Tensor labels, Tensor weights, double scale, Tensor z, Tensor total);

  static MarginLoss logistic(Kernels kernels) {
    return new FormulaLoss(kernels, FormulaLoss.Formula.LOGISTIC);
  }

  static MarginLoss hinge(Kernels kernels) {
    return new FormulaLoss(kernels, FormulaLoss.Formula.HINGE);
  }

  static MarginLoss squared(Kernels kernels) {
    return new FormulaLoss(kernels, FormulaLoss.Formula.SQUARED);
  }

  /** The cross-entropy, with a margin for each class. */
  static MarginLoss softmax(Kernels kernels) {
    return (offsets, labels, weights, scale, z, total) ->
        kernels.launch(new LossKernels.SoftmaxLoss(offsets, labels, weights, scale, z, total));
  }
}
