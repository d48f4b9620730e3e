package io.gradring.ml.run;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataLoader;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.storage.MemoryPolicy;
import io.gradring.ml.rows.storage.RowBudget;
import io.gradring.ml.rows.storage.RowUsage;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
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
    RowForm form = task.rowForm();
    RowBudget budget = memory.budget(communicator);
    if (form.copied()) {
      budget.keepHalfForCopy();
    }
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : form.type(), budget)) {
      DataLoader loader =
          new DataLoader(communicator, input, form.moments(), config.folder() != null);
      loader.read(blocks, features -> checkFeatures(communicator, form, features), rows);
      DataSummary summary = loader.summariseForTraining(input.groups()::trains);
      FitTask<?> largest = largest(summary);
      largest.arrange(rows, summary, config);
      PackedRows packed = rows.seal();
      int columns = packed.keptFeatures().map(kept -> kept.length).orElse(summary.columns());
      rows.afterLoading(
          heap.beforeTraining(
              communicator, largest.modelSize(summary, columns), job.returnedModels()));
      R result = job.run(new LoadedRows(communicator, loader, input.groups(), packed, summary));
      return new WorkerResult<>(communicator.rank() == 0 ? result : null, "", rows.usage());
    }
  }

  private void checkFeatures(InternalCommunicator communicator, RowForm form, int features)
      throws BadInputException {
    for (TaskSpec<?> spec : job.tasks()) {
      spec.task().checkColumns(input.features(), features);
    }
    if (form.moments()) {
      heap.beforeLoading(communicator, features, input.groups().count());
    }
  }

  /** Rows that suit the largest model also suit the others. */
  private FitTask<?> largest(DataSummary summary) {
    return job.tasks().stream()
        .<FitTask<?>>map(TaskSpec::task)
        .max(Comparator.comparingLong(task -> task.modelSize(summary, summary.columns()).numbers()))
        .orElseThrow();
  }
}
