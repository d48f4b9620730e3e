package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.gradient.GradientSync;
import io.gradring.kernel.Kernels;
import io.gradring.ml.checkpoint.Migration;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * One rank's part in mini-batch training. The history has each epoch's mean loss. Only an epoch's
 * end and a checkpoint wait for the device.
 */
final class MiniBatchTraining implements Migration.Replay {
  private final Supplier<MiniBatchTraining> afresh;
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final FitRecorder recorder;
  private final double allRows;
  private final double meanWeight;
  private final double regParam;
  private final boolean hasMovedRows;
  private final MiniBatches batches;
  private final GradientSync sync;
  private final Perceptron model;
  private final Optional<EarlyStopping> stopping;
  private final Tensor batchLoss;

  /** This rank's part of the epoch's loss so far. */
  private final Tensor epochLoss;

  private long checkedSteps;
  private boolean discarded;

  /** The {@code rows} are the context's, or those that this rank was dealt. */
  MiniBatchTraining(FitContext context, MiniBatchTask task, PackedRows rows) {
    this(context, task, new MiniBatches(context, rows, task.batchSize(), task.seed()));
  }

  private MiniBatchTraining(FitContext context, MiniBatchTask task, MiniBatches batches) {
    this.afresh = () -> new MiniBatchTraining(context, task, batches);
    this.communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.recorder = context.recorder();
    this.allRows = (double) context.summary().rows();
    this.meanWeight = context.summary().weight() / allRows;
    this.regParam = task.network().regParam();
    this.hasMovedRows = batches.rows() != context.rows();
    this.batches = batches;
    GradientSync.Builder builder =
        GradientSync.on(communicator)
            .reduce(task.reduce())
            .compression(task.compression())
            .optimizer(task.optimizer(steps()));
    Perceptron.parameters(task.network().layers()).forEach(builder::parameter);
    this.sync = builder.build();
    this.model =
        new Perceptron(
            communicator,
            task.network().layers(),
            sync.weights(),
            sync.gradients(),
            batches.maxRows(),
            task.tf32());
    this.batchLoss = communicator.tensor(DataType.FLOAT64, 1);
    this.epochLoss = communicator.tensor(DataType.FLOAT64, 1);
    sync.weights().copyFrom(task.network().weights());
    this.stopping = EarlyStopping.watch(context, task.network().patience(), model);
  }

  /** Returns the weights. */
  double[] run() {
    recorder.resume(this::declare, Migration.byReplay(this));
    if (!discarded) {
      return trainToTheEnd();
    }
    MiniBatchTraining again = afresh.get();
    recorder.resume(again::declare);
    return again.trainToTheEnd();
  }

  private void declare(Checkpoints state) {
    state.include("model", sync).shared("loss", epochLoss);
  }

  private double[] trainToTheEnd() {
    keepLossOnRankZero();
    checkedSteps = sync.steps();
    train(steps(), true);
    sync.finish();
    double[] weights = new double[communicator.rank() == 0 ? (int) sync.weights().count() : 0];
    stopping
        .map(EarlyStopping::bestWeights)
        .orElse(sync.weights())
        .slice(0, weights.length)
        .copyTo(weights);
    return weights;
  }

  private void train(long until, boolean saves) {
    DeviceChunk batch = batches.batch(sync.steps());
    while (sync.steps() < until
        && !recorder.endsAfter(sync.steps() / batches.perEpoch())
        && !hasConverged()) {
      takeStep(batch);
      // Before any wait, so that the host shuffles the next epoch while the device works.
      batch = sync.steps() < until ? batches.batch(sync.steps()) : batch;
      if (sync.steps() % batches.perEpoch() == 0) {
        sumLoss();
        double[] loss = Tensors.toDoubles(epochLoss);
        kernels.fill(epochLoss, 0);
        recorder.record(sync.steps() / batches.perEpoch(), loss[0]);
      }
      if (saves && recorder.savesAt(sync.steps(), batches.perEpoch())) {
        save();
      }
    }
  }

  /** A snapshot leaves no trace, not even in the rounding of the epoch's loss. */
  private void save() {
    boolean isSnapshot = recorder.snapshotIsDue();
    kernels.copy(epochLoss, batchLoss);
    sumLoss();
    recorder.save(sync.steps());
    if (isSnapshot) {
      kernels.copy(batchLoss, epochLoss);
    } else {
      keepLossOnRankZero();
    }
  }

  @Override
  public long stepsPerEpoch() {
    return batches.perEpoch();
  }

  @Override
  public boolean hasMovedRows() {
    return hasMovedRows;
  }

  @Override
  public double train(int epochs) {
    train(epochs * batches.perEpoch(), false);
    return recorder.history().get(epochs - 1);
  }

  @Override
  public void discardState() {
    discarded = true;
  }

  @Override
  public double meanLoss() {
    kernels.fill(batchLoss, 0);
    for (long step = 0; step < batches.perEpoch(); step++) {
      DeviceChunk batch = batches.batch(step);
      if (batch.rows() > 0) {
        model.evaluate(batch, 1 / (allRows * meanWeight), batchLoss);
      }
    }
    communicator.allReduce(batchLoss, Op.SUM);
    return Tensors.toDoubles(batchLoss)[0];
  }

  private long steps() {
    return recorder.config().maxIterations() * batches.perEpoch();
  }

  private void takeStep(DeviceChunk batch) {
    long examples = batches.allRows(sync.steps());
    sync.begin(batch.rows(), examples);
    if (batch.rows() > 0) {
      kernels.fill(batchLoss, 0);
      // By the mean weight, not the batch's own, so that a heavy row counts in full.
      model.evaluate(batch, 1 / (batch.rows() * meanWeight), batchLoss);
      if (regParam > 0) {
        kernels.fill(sync.gradients(), 0);
        model.penalise(regParam, batchLoss);
      }
      kernels.combine(batch.rows() / allRows, batchLoss, 1, epochLoss);
      model.differentiate(batch, regParam > 0 ? 1 : 0, sync::ready);
    }
    sync.readyAll();
    sync.endOnStream();
    recorder.countExamples(examples);
  }

  /** Fails if a step was skipped since the last time. */
  private void sumLoss() {
    communicator.allReduceOnStream(epochLoss, Op.SUM);
    if (sync.nonFiniteSteps() > 0) {
      throw new ArithmeticException(
          "a gradient of the steps %d to %d is not finite. Lower the learning rate, or scale the features down"
              .formatted(checkedSteps + 1, sync.steps()));
    }
    checkedSteps = sync.steps();
  }

  private boolean hasConverged() {
    List<Double> losses = recorder.history();
    int last = losses.size() - 1;
    return last > 0
        && Math.abs(losses.get(last) - losses.get(last - 1))
            < recorder.config().tolerance() * losses.get(last);
  }

  /** Call it after a sum, so that the next does not count the loss again. */
  private void keepLossOnRankZero() {
    if (communicator.rank() != 0) {
      kernels.fill(epochLoss, 0);
    }
  }
}
