package io.gradring.ml.fit;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.BadInputException;
import io.gradring.ml.data.DataLoader;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.InputSpec;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowStore;
import io.gradring.spark.executor.RankWorker;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's side of a fit: it loads the rows, and runs the task.
 *
 * <p>Bad input is an outcome and no exception, so that it does not fail the run. Rank 0 returns the
 * outcome as bytes, which either of Spark's serializers takes with no registration.
 */
record FitWorker<M>(
    FitTask<M> task, InputSpec input, SolverConfig config, HeapCheck heap, long budget)
    implements RankWorker<Object[], byte[]> {
  private record WorkerResult<M>(@Nullable FitResult<M> result, String badInput) {}

  @Override
  public byte[] run(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws IOException {
    try {
      return encode(communicator, new WorkerResult<>(fit(communicator, blocks), ""));
    } catch (BadInputException problem) {
      return encode(communicator, new WorkerResult<>(null, String.valueOf(problem.getMessage())));
    } catch (OutOfMemoryError error) {
      // Spark ends an executor whose task fails with this error, even as a cause.
      throw new GradringException(heap.exhausted(error));
    }
  }

  /** Reads, on the driver, what the ranks returned. */
  FitResult<M> result(List<byte[]> returned) throws BadInputException {
    @SuppressWarnings("unchecked") // Rank 0 ran this very task.
    WorkerResult<M> outcome = RecordCodec.decode(returned.get(0), WorkerResult.class);
    FitResult<M> result = outcome.result();
    if (result == null) {
      throw new BadInputException(outcome.badInput());
    }
    return result;
  }

  private byte[] encode(InternalCommunicator communicator, WorkerResult<M> outcome) {
    return communicator.rank() == 0 ? RecordCodec.encode(outcome) : new byte[0];
  }

  private FitResult<M> fit(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws BadInputException, IOException {
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : task.type(), budget)) {
      DataSummary summary =
          DataLoader.load(
              communicator,
              blocks,
              input,
              config.folder() != null,
              features -> checkFeatures(communicator, features),
              rows);
      task.arrange(rows, summary, config);
      PackedRows packed = rows.seal();
      checkModel(communicator, summary, packed);
      FitRecorder recorder = new FitRecorder(communicator, config, summary);
      M model = task.run(new FitContext(communicator, packed, summary, recorder));
      List<Double> history = recorder.history().isEmpty() ? List.of(0.0) : recorder.history();
      return new FitResult<>(
          model, history.stream().mapToDouble(Double::doubleValue).toArray(), recorder.pace());
    }
  }

  private void checkFeatures(InternalCommunicator communicator, int features)
      throws BadInputException {
    if (isLinear()) {
      heap.beforeLoading(communicator, features);
    }
  }

  /** This is a collective call, as the ranks' JVMs may differ. */
  private void checkModel(InternalCommunicator communicator, DataSummary summary, PackedRows rows)
      throws BadInputException {
    if (!isLinear()) {
      return;
    }
    int features = summary.columns();
    int width = task.width(summary);
    if ((long) features * width > DataSummary.MOST_COEFFICIENTS) {
      throw new BadInputException(
          "%d features and %d classes make more than %d coefficients"
              .formatted(features, width, DataSummary.MOST_COEFFICIENTS));
    }
    String problem = "";
    try {
      heap.beforeTraining(
          communicator,
          features,
          rows.keptFeatures().map(kept -> kept.length).orElse(features),
          width);
    } catch (BadInputException tooLarge) {
      problem = String.valueOf(tooLarge.getMessage());
    }
    BadInputException.agree(communicator, problem);
  }

  /** The driver has checked a perceptron's size. */
  private boolean isLinear() {
    return input.stack() == 0;
  }
}
