package io.gradring.ml.run;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.DataLoader;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.input.InputSpec;
import io.gradring.ml.storage.MemoryPolicy;
import io.gradring.ml.storage.RowBudget;
import io.gradring.ml.storage.RowUsage;
import io.gradring.spark.executor.RankWorker;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One rank's side of a run of fits: it loads the rows, and runs the job.
 *
 * <p>Bad input is an outcome and no exception, so that it does not fail the run. Each rank returns
 * its outcome as bytes, which either of Spark's serializers takes with no registration.
 */
record FitWorker<R>(RowJob<R> job, InputSpec input, HeapCheck heap, MemoryPolicy memory)
    implements RankWorker<Object[], byte[]> {
  /** Only rank 0's has the result. */
  private record WorkerResult<R>(@Nullable R result, String badInput, RowUsage rows) {}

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
  R result(List<byte[]> returned, Consumer<String> onSpill) throws BadInputException {
    @SuppressWarnings("unchecked") // Rank 0 ran this very job.
    WorkerResult<R> outcome = RecordCodec.decode(returned.get(0), WorkerResult.class);
    R result = outcome.result();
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

  private WorkerResult<R> fit(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws BadInputException, IOException {
    FitTask<?> task = job.tasks().get(0).task();
    SolverConfig config = job.tasks().get(0).config();
    RowBudget budget = memory.budget(communicator);
    if (task.copiesRows()) {
      budget.keepHalfForCopy();
    }
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : task.type(), budget)) {
      DataLoader loader =
          new DataLoader(communicator, input, task.needsMoments(), config.folder() != null);
      loader.read(blocks, features -> checkFeatures(communicator, features), rows);
      DataSummary summary = loader.summariseForTraining(input.groups()::trains);
      widest(summary).arrange(rows, summary, config);
      PackedRows packed = rows.seal();
      rows.afterLoading(checkModel(communicator, summary, packed));
      R result = job.run(new LoadedRows(communicator, loader, input.groups(), packed, summary));
      return new WorkerResult<>(communicator.rank() == 0 ? result : null, "", rows.usage());
    }
  }

  private void checkFeatures(InternalCommunicator communicator, int features)
      throws BadInputException {
    for (TaskSpec<?> spec : job.tasks()) {
      spec.task().checkColumns(input.features(), features);
    }
    if (isLinear()) {
      heap.beforeLoading(communicator, features, input.groups().count());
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
    FitTask<?> task = widest(summary);
    int width = task.width(summary);
    if ((long) features * width > DataSummary.MOST_COEFFICIENTS) {
      throw new BadInputException(
          "%d features and %d %s make more than %d coefficients"
              .formatted(features, width, task.widthName(), DataSummary.MOST_COEFFICIENTS));
    }
    String problem = "";
    long bytes = 0;
    try {
      bytes =
          heap.beforeTraining(
              communicator,
              features,
              rows.keptFeatures().map(kept -> kept.length).orElse(features),
              width,
              task.widthName(),
              job.returnedModels());
    } catch (BadInputException tooLarge) {
      problem = String.valueOf(tooLarge.getMessage());
    }
    BadInputException.agree(communicator, problem);
    return bytes;
  }

  /** Rows that suit it also suit the others. */
  private FitTask<?> widest(DataSummary summary) {
    return job.tasks().stream()
        .<FitTask<?>>map(TaskSpec::task)
        .max(Comparator.comparingInt(task -> task.width(summary)))
        .orElseThrow();
  }

  /** The driver has checked a perceptron's size. */
  private boolean isLinear() {
    return input.stack() == 0;
  }
}
