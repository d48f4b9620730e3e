package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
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
 *
 * @param stack see {@link InputSpec}
 */
public record FullBatchTask(NetworkSpec network, double stepSize, int stack)
    implements FitTask<double[]> {
  @Override
  public RowForm rowForm() {
    return new RowForm(network.labels(), stack, DataType.FLOAT64, false, false);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.CHECKED;
  }

  @Override
  public Workload workload(InputSize input) {
    return network.workload(input.rows(), network.weights().length);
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
            rows.maxRowsInChunk(),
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
    return stopping.isEmpty() ? shards.gather(x) : Tensors.toDoubles(stopping.get().bestWeights());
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
