package io.gradring.ml.solver;

import io.gradring.Tensor;

/** A function of a sharded vector. */
public interface Objective {
  /**
   * Sets this rank's shard of the gradient, and adds this shard's term of the value to the one
   * element of {@code total}. This is a collective call.
   */
  void evaluate(Tensor x, Tensor gradient, Tensor total);
}
