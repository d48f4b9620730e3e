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
import io.gradring.ml.data.RowSet;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.storage.MemoryPolicy;
import io.gradring.ml.storage.RowBudget;
import io.gradring.ml.storage.RowUsage;
import io.gradring.spark.executor.RankWorker;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One rank's side of a fit: it loads the rows, and runs the task.
 *
 * <p>Bad input is an outcome and no exception, so that it does not fail the run. Each rank returns
 * its outcome as bytes, which either of Spark's serializers takes with no registration.
 */
record FitWorker<M>(
    FitTask<M> task, InputSpec input, SolverConfig config, HeapCheck heap, MemoryPolicy memory)
    implements RankWorker<Object[], byte[]> {
  /** Only rank 0's has the result. */
  private record WorkerResult<M>(@Nullable FitResult<M> result, String badInput, RowUsage rows) {}

  @Override
  public byte[] run(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws IOException {
    try {
      return RecordCodec.encode(fit(communicator, blocks));
    } catch (BadInputException problem) {
      return RecordCodec.encode(
          new WorkerResult<>(null, String.valueOf(problem.getMessage()), RowUsage.NONE));
    } catch (OutOfMemoryError error) {
      // Spark ends an executor whose task fails with this error, even as a cause.
      throw new GradringException(heap.exhausted(error));
    }
  }

  /** Reads, on the driver, what the ranks returned. */
  FitResult<M> result(List<byte[]> returned, Consumer<String> onSpill) throws BadInputException {
    @SuppressWarnings("unchecked") // Rank 0 ran this very task.
    WorkerResult<M> outcome = RecordCodec.decode(returned.get(0), WorkerResult.class);
    FitResult<M> result = outcome.result();
    if (result == null) {
      throw new BadInputException(outcome.badInput());
    }
    List<RowUsage> usage = new ArrayList<>(List.of(outcome.rows()));
    returned.stream()
        .skip(1)
        .forEach(bytes -> usage.add(RecordCodec.decode(bytes, WorkerResult.class).rows()));
    RowUsage.describeSpill(usage).ifPresent(onSpill);
    return result;
  }

  private WorkerResult<M> fit(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws BadInputException, IOException {
    RowBudget budget = memory.budget(communicator);
    if (task.copiesRows()) {
      budget.keepHalfForCopy();
    }
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : task.type(), budget)) {
      DataLoader loader =
          new DataLoader(communicator, input, task.needsMoments(), config.folder() != null);
      loader.read(blocks, features -> checkFeatures(communicator, features), rows);
      DataSummary summary = loader.summariseForTraining(group -> group == 0);
      task.arrange(rows, summary, config);
      PackedRows packed = rows.seal();
      rows.afterLoading(checkModel(communicator, summary, packed));
      FitRecorder recorder = new FitRecorder(communicator, config, summary);
      Optional<RowSet> validation =
          input.groups().count() == 1
              ? Optional.empty()
              : Optional.of(
                  new RowSet(
                      packed.ofGroups(group -> group == 1), loader.summarise(group -> group == 1)));
      M model =
          task.run(
              new FitContext(
                  communicator,
                  packed.ofGroups(group -> group == 0),
                  summary,
                  recorder,
                  validation));
      List<Double> history = recorder.history().isEmpty() ? List.of(0.0) : recorder.history();
      FitResult<M> result =
          new FitResult<>(
              model,
              history.stream().mapToDouble(Double::doubleValue).toArray(),
              recorder.pace(),
              recorder.warnings());
      return new WorkerResult<>(communicator.rank() == 0 ? result : null, "", rows.usage());
    }
  }

  private void checkFeatures(InternalCommunicator communicator, int features)
      throws BadInputException {
    if (isLinear()) {
      heap.beforeLoading(communicator, features);
    }
  }

  /**
   * Returns the heap that a linear model needs. This is a collective call, as the ranks' JVMs may
   * differ.
   */
  private long checkModel(InternalCommunicator communicator, DataSummary summary, PackedRows rows)
      throws BadInputException {
    if (!isLinear()) {
      return 0;
    }
    int features = summary.columns();
    int width = task.width(summary);
    if ((long) features * width > DataSummary.MOST_COEFFICIENTS) {
      throw new BadInputException(
          "%d features and %d classes make more than %d coefficients"
              .formatted(features, width, DataSummary.MOST_COEFFICIENTS));
    }
    String problem = "";
    long bytes = 0;
    try {
      bytes =
          heap.beforeTraining(
              communicator,
              features,
              rows.keptFeatures().map(kept -> kept.length).orElse(features),
              width);
    } catch (BadInputException tooLarge) {
      problem = String.valueOf(tooLarge.getMessage());
    }
    BadInputException.agree(communicator, problem);
    return bytes;
  }

  /** The driver has checked a perceptron's size. */
  private boolean isLinear() {
    return input.stack() == 0;
  }
}
