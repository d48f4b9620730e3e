package io.gradring.ml.perceptron;

import io.gradring.Tensor;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.DeviceChunk;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.fit.InputSize;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.fit.Workload;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.solver.GradientDescent;
import io.gradring.ml.solver.GradientSum;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.Objective;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.StepRule;
import io.gradring.ml.solver.VectorShards;
import java.util.Arrays;
import java.util.Optional;

/**
 * MLlib's own two solvers: gradient descent if there is a step size, else L-BFGS. It returns the
 * weights.
 */
public record FullBatchTask(NetworkSpec network, double stepSize) implements FitTask<double[]> {
  @Override
  public Workload workload(InputSize input) {
    return Workload.network(input.rows(), network.weights().length, network.weights().length);
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    // Each layer has an output and its delta.
    rows.joinDenseChunks(
        2L * Double.BYTES * Arrays.stream(network.layers()).skip(1).asLongStream().sum());
  }

  @Override
  public double[] run(FitContext context) throws BadInputException {
    network.checkInput(context);
    VectorShards shards = new VectorShards(context.communicator(), network.weights().length);
    Tensor x = shards.shard(i -> network.weights()[i]);
    PackedRows rows = context.rows();
    Tensor weights = shards.whole();
    GradientSum sum = new GradientSum(shards);
    Perceptron model =
        new Perceptron(
            context.communicator(),
            network.layers(),
            shards.unpadded(weights),
            shards.unpadded(sum.slopes()),
            rows.mostRowsInChunk(),
            false);
    Objective objective =
        (at, gradient, total) -> {
          shards.queueAllGather(at, weights);
          sum.clear();
          addTerms(context, model, sum.loss());
          sum.queueSum(gradient, total);
        };
    // Both solvers record the point that they evaluated last.
    Optional<EarlyStopping> stopping = EarlyStopping.watch(context, network.patience(), model);
    if (stepSize > 0) {
      GradientDescent.minimise(shards, objective, stepSize, context.recorder(), x);
    } else {
      new QuasiNewton(
              shards, objective, StepRule.straight(LineSearch.STRONG_WOLFE), context.recorder())
          .minimise(x);
    }
    if (stopping.isEmpty()) {
      return shards.gather(x);
    }
    double[] best = new double[network.weights().length];
    stopping.get().bestWeights().copyTo(best);
    return best;
  }

  /** This rank's rows, and its share of the penalty. */
  private void addTerms(FitContext context, Perceptron model, Tensor loss) {
    for (int index = 0; index < context.rows().chunks(); index++) {
      DeviceChunk chunk = context.rows().chunk(index);
      model.evaluate(chunk, 1 / context.summary().weight(), loss);
      model.differentiate(chunk, 1, parameter -> {});
    }
    if (network.regParam() > 0) {
      model.penalise(network.regParam() / context.communicator().size(), loss);
    }
  }
}
