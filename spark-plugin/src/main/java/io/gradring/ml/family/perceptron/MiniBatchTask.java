package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Compression;
import io.gradring.gradient.Optimizer;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
import java.io.IOException;

/**
 * Data-parallel Adam, or SGD with momentum, in float32. It returns the weights.
 *
 * @param batchSize the examples in one step, over all workers
 * @param learningRate at the first step; it falls to zero along half a cosine
 * @param tf32 whether a GPU may round the inputs of products to TF32
 */
public record MiniBatchTask(
    NetworkSpec network,
    boolean adam,
    int batchSize,
    double learningRate,
    long seed,
    Op reduce,
    Compression compression,
    boolean tf32)
    implements FitTask<double[]> {
  private static final double MOMENTUM = 0.9;

  @Override
  public RowForm rowForm() {
    return new RowForm(network.labels(), 1, DataType.FLOAT32, true, false);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.CHECKED;
  }

  /** The batches are a copy. */
  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {}

  @Override
  public Workload workload(InputSize input) {
    return network.workload(Math.min(input.rows(), batchSize), 0);
  }

  @Override
  public double[] run(FitContext context) throws BadInputException, IOException {
    network.checkInput(context);
    InternalCommunicator communicator = context.communicator();
    if (!compression.isSparse() && !compression.suitsAdasum()) {
      // Saving averages the weights of partial updates, so the clock would shape the model.
      context.recorder().keepNoSnapshots();
    }
    int classes = context.summary().classWeights().length;
    if (!weighsEachRanksGradient()
        || !FairShares.areNeeded(communicator, context.rows(), classes)) {
      return new MiniBatchTraining(context, this, context.rows()).run();
    }
    try (FairShares shares = new FairShares(communicator, context.summary().columns())) {
      return new MiniBatchTraining(context, this, shares.deal(context.rows())).run();
    }
  }

  /**
   * A step takes its share of every rank's rows, so a plain sum of the gradients is that of a fair
   * batch however the rows lie. The other ways to combine them need each rank's batch to be fair.
   */
  private boolean weighsEachRanksGradient() {
    return reduce == Op.ADASUM || !compression.suitsAdasum();
  }

  /** Without momentum SGD's steps would be shorter, which its rate makes up for. */
  Optimizer optimizer(long steps) {
    double momentum = compression.isSparse() ? 0 : MOMENTUM;
    return (adam
            ? Optimizer.adam(learningRate, momentum, 0.999, 1e-8)
            : Optimizer.sgd(learningRate * ((1 - momentum) / (1 - MOMENTUM)), momentum))
        .withSchedule(step -> (1 + StrictMath.cos(Math.PI * (double) step / (double) steps)) / 2);
  }

  @Override
  public String stepName() {
    return "epoch";
  }
}
