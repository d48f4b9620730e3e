package io.gradring.ml.perceptron;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.gradient.Optimizer;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.solver.Task;

/**
 * Data-parallel Adam, or SGD with momentum, in float32.
 *
 * @param batchSize the examples in one step, over all workers
 * @param learningRate at the first step; it falls to zero along half a cosine
 * @param tf32 whether a GPU may round the inputs of products to TF32
 */
public record MiniBatchTask(
    Network network,
    boolean adam,
    int batchSize,
    double learningRate,
    long seed,
    Op reduce,
    Compression compression,
    boolean tf32)
    implements Task {
  private static final double MOMENTUM = 0.9;

  @Override
  public DataType type() {
    return DataType.FLOAT32;
  }

  @Override
  public double[][] run(Site site) throws BadInput {
    network.checkInput(site);
    return new double[][] {new Training(site, this).run()};
  }

  /** Without momentum SGD's steps would be shorter, which its rate makes up for. */
  Optimizer optimizer(long steps) {
    double momentum = compression.isSparse() ? 0 : MOMENTUM;
    return (adam
            ? Optimizer.adam(learningRate, momentum, 0.999, 1e-8)
            : Optimizer.sgd(learningRate * ((1 - momentum) / (1 - MOMENTUM)), momentum))
        .withSchedule(step -> (1 + StrictMath.cos(Math.PI * (double) step / (double) steps)) / 2);
  }
}
