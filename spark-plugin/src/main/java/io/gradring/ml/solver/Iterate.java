package io.gradring.ml.solver;

import io.gradring.Tensor;

/**
 * This rank's shards of a position and of the gradients there.
 *
 * @param gradient of the objective's smooth part
 * @param steepest the shortest subgradient with the L1 penalty or the bounds; without either, the
 *     same tensor
 */
record Iterate(Tensor x, Tensor gradient, Tensor steepest) {}
