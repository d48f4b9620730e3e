package io.gradring.ml.family.perceptron;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitMonitor;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the weights that had the lowest loss on the validation rows, and ends the fit when {@code
 * patience} iterations have brought none lower.
 */
final class EarlyStopping implements FitMonitor {
  private static final Logger LOG = LoggerFactory.getLogger(EarlyStopping.class);

  /** A chunk goes through the network in parts, which bounds the memory of its layers. */
  private static final int MAX_ROWS = 1024;

  private final InternalCommunicator communicator;
  private final RowSet validation;
  private final int patience;
  private final Perceptron model;
  private final Tensor best;
  private final Tensor loss;

  /** The three numbers below, for the checkpoints. */
  private final Tensor progress;

  private double lowestLoss = Double.POSITIVE_INFINITY;
  private long bestIteration;
  private long iteration;

  private EarlyStopping(
      InternalCommunicator communicator, RowSet validation, int patience, Perceptron trained) {
    this.communicator = communicator;
    this.validation = validation;
    this.patience = patience;
    this.model = trained.withRoomFor(Math.min(MAX_ROWS, validation.rows().maxRowsInChunk()));
    this.best = communicator.tensor(model.weights().type(), model.weights().count());
    this.loss = communicator.tensor(DataType.FLOAT64, 1);
    this.progress = communicator.tensor(DataType.FLOAT64, 3);
    communicator.kernels().copy(model.weights(), best);
    saveProgress();
  }

  /**
   * Monitors the fit, if it has validation rows. Whenever the solver records an iteration, the
   * model must have that one's weights.
   */
  static Optional<EarlyStopping> watch(FitContext context, int patience, Perceptron model) {
    Optional<EarlyStopping> stopping =
        context
            .validation()
            .map(rows -> new EarlyStopping(context.communicator(), rows, patience, model));
    stopping.ifPresent(context.recorder()::setMonitor);
    return stopping;
  }

  /** Call it when the fit has ended. */
  Tensor bestWeights() {
    if (communicator.rank() == 0) {
      LOG.info(
          "Iteration {} of {} had the lowest validation loss, {}",
          bestIteration,
          iteration,
          lowestLoss);
    }
    return best;
  }

  @Override
  public FitIdentity identity() {
    return validation.summary().identity();
  }

  @Override
  public void declare(Checkpoints checkpoints) {
    checkpoints.shared("best", best).shared("validation", progress);
  }

  @Override
  public void afterRestore() {
    double[] saved = Tensors.toDoubles(progress);
    lowestLoss = saved[0];
    bestIteration = (long) saved[1];
    iteration = (long) saved[2];
  }

  @Override
  public void observe(long done) {
    iteration = done;
    double now = validationLoss();
    if (now < lowestLoss) {
      lowestLoss = now;
      bestIteration = done;
      communicator.kernels().copy(model.weights(), best);
    }
    saveProgress();
  }

  @Override
  public boolean endsFit() {
    return iteration - bestIteration >= patience;
  }

  private double validationLoss() {
    DataSummary summary = validation.summary();
    communicator.kernels().fill(loss, 0);
    for (int index = 0; index < validation.rows().chunks(); index++) {
      DeviceChunk chunk = validation.rows().chunk(index);
      for (int first = 0; first < chunk.rows(); first += MAX_ROWS) {
        int length = Math.min(MAX_ROWS, chunk.rows() - first);
        model.evaluate(
            MiniBatches.slice(chunk, summary.columns(), first, length), 1 / summary.weight(), loss);
      }
    }
    communicator.allReduceOnStream(loss, Op.SUM);
    return Tensors.toDoubles(loss)[0];
  }

  private void saveProgress() {
    progress.copyFrom(new double[] {lowestLoss, (double) bestIteration, (double) iteration});
  }
}
