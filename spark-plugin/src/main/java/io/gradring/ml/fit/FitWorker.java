package io.gradring.ml.fit;

import io.gradring.DataType;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.BadInputException;
import io.gradring.ml.data.DataLoader;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.InputSpec;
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
record FitWorker<M>(FitTask<M> task, InputSpec input, SolverConfig config, long budget)
    implements RankWorker<Object[], byte[]> {
  private record WorkerResult<M>(@Nullable FitResult<M> result, String badInput) {}

  @Override
  public byte[] run(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws IOException {
    WorkerResult<M> outcome;
    try {
      outcome = new WorkerResult<>(fit(communicator, blocks), "");
    } catch (BadInputException problem) {
      outcome = new WorkerResult<>(null, String.valueOf(problem.getMessage()));
    }
    return communicator.rank() == 0 ? RecordCodec.encode(outcome) : new byte[0];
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

  private FitResult<M> fit(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws BadInputException, IOException {
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : task.type(), budget)) {
      DataSummary summary =
          DataLoader.load(communicator, blocks, input, config.folder() != null, rows);
      task.arrange(rows, summary, config);
      FitRecorder recorder = new FitRecorder(communicator, config, summary);
      M model = task.run(new FitContext(communicator, rows.seal(), summary, recorder));
      List<Double> history = recorder.history().isEmpty() ? List.of(0.0) : recorder.history();
      return new FitResult<>(
          model, history.stream().mapToDouble(Double::doubleValue).toArray(), recorder.pace());
    }
  }
}
