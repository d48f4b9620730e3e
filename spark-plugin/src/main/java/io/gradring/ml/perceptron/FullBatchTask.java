package io.gradring.ml.perceptron;

import io.gradring.Communicator;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.data.Chunk;
import io.gradring.ml.data.Rows;
import io.gradring.ml.solver.GradientDescent;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.Shards;
import io.gradring.ml.solver.Task;
import java.util.Arrays;

/** MLlib's own two solvers: gradient descent if there is a step size, else L-BFGS. */
public record FullBatchTask(Network network, double stepSize) implements Task {
  @Override
  public double[][] run(Site site) throws BadInput {
    network.checkInput(site);
    Shards shards = new Shards(site.communicator(), network.weights().length);
    Tensor x = shards.shard(i -> network.weights()[i]);
    Objective objective = objective(site, shards);
    if (stepSize > 0) {
      GradientDescent.minimise(shards, objective, stepSize, site.journal(), x);
    } else {
      new QuasiNewton(shards, objective, null, LineSearch.STRONG_WOLFE, site.journal()).minimise(x);
    }
    return new double[][] {shards.gather(x)};
  }

  private Objective objective(Site site, Shards shards) {
    Communicator communicator = site.communicator();
    Rows rows = site.rows();
    // Each layer has an output and its delta.
    rows.joinDenseChunks(
        2L * Double.BYTES * Arrays.stream(network.layers()).skip(1).asLongStream().sum());
    Tensor weights = shards.whole();
    Tensor slopes = shards.whole();
    Perceptron model =
        new Perceptron(
            communicator,
            network.layers(),
            shards.unpadded(weights),
            shards.unpadded(slopes),
            rows.mostRowsInChunk(),
            false);
    return (x, gradient, total) -> {
      shards.queueAllGather(x, weights);
      Kernels.of(communicator).fill(slopes, 0);
      for (int index = 0; index < rows.chunks(); index++) {
        Chunk chunk = rows.chunk(index);
        model.evaluate(chunk, 1 / site.summary().weight(), total);
        model.differentiate(chunk, 1, parameter -> {});
      }
      shards.queueSum(slopes, gradient);
    };
  }
}
