package io.gradring.ml.linear;

import io.gradring.Communicator;
import io.gradring.Tensor;
import io.gradring.core.Kernel;
import io.gradring.core.Kernels;
import io.gradring.core.LinearKernels;
import io.gradring.ml.data.Chunk;

/** A loss over rows' margins, which are z plus the offsets. */
interface MarginLoss {
  /** Adds {@code scale} times the weighted loss to the total, and leaves its slopes in z. */
  void apply(Chunk chunk, Tensor offsets, double scale, Tensor z, Tensor total);

  static MarginLoss of(Communicator communicator, Kernel kernel) {
    LinearKernels kernels = LinearKernels.of(communicator);
    return (chunk, offsets, scale, z, total) ->
        kernels.marginLoss(kernel, offsets, chunk.labels(), chunk.weights(), scale, z, total);
  }

  static MarginLoss softmax(Communicator communicator) {
    Kernels kernels = Kernels.of(communicator);
    return (chunk, offsets, scale, z, total) ->
        kernels.softmaxLoss(offsets, chunk.labels(), chunk.weights(), scale, z, total);
  }
}
