package io.gradring.ml.run;

import io.gradring.DataType;
import io.gradring.Progress;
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
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import java.io.IOException;
import java.util.Comparator;
import java.util.Iterator;
import org.apache.spark.SparkEnv;

/** One rank's side of a run, which may load rows and fit models to them several times. */
public final class RankRun {
  private final InternalCommunicator communicator;
  private final HeapCheck heap;
  private final MemoryPolicy memory;
  private RowUsage usage = RowUsage.NONE;
  private int expectedFits = 1;
  private int endedFits;
  private int namedFits;

  RankRun(InternalCommunicator communicator, HeapCheck heap, MemoryPolicy memory) {
    this.communicator = communicator;
    this.heap = heap;
    this.memory = memory;
  }

  public InternalCommunicator communicator() {
    return communicator;
  }

  /** With more than one, the run reports the fits that have ended, and not their iterations. */
  public void expectFits(int count) {
    expectedFits = Math.max(expectedFits, count);
  }

  /**
   * Loads the blocks, runs the job, and frees them. This is a collective call.
   *
   * @param classes those of a label that this run has indexed, or 0
   */
  public <R> R fit(RowJob<R> job, InputSpec input, int classes, Iterator<Object[]> blocks)
      throws BadInputException, IOException {
    SolverConfig config = job.tasks().get(0).config();
    RowForm form = job.tasks().get(0).task().rowForm();
    RowBudget budget = memory.budget(communicator);
    if (form.copied()) {
      budget.keepHalfForCopy();
    }
    try (RowStore rows =
        new RowStore(communicator, input.float32() ? DataType.FLOAT32 : form.type(), budget)) {
      DataLoader loader =
          new DataLoader(communicator, input, form.moments(), config.folder() != null);
      loader.expectClasses(classes);
      loader.read(blocks, features -> checkFeatures(job, input, form, features), rows);
      DataSummary summary = loader.summariseForTraining(input.groups()::trains);
      FitTask<?> largest = largest(job, summary);
      largest.arrange(rows, summary, config);
      PackedRows packed = rows.seal();
      int columns = packed.keptFeatures().map(kept -> kept.length).orElse(summary.columns());
      rows.afterLoading(
          heap.beforeTraining(
              communicator, largest.modelSize(summary, columns), job.returnedModels()));
      FitContext.SizeCheck later =
          size -> heap.beforeTraining(communicator, size, job.returnedModels());
      R result = job.run(new LoadedRows(this, loader, input.groups(), packed, summary, later));
      usage = rows.usage();
      return result;
    }
  }

  /** Of the rows that were loaded last. */
  RowUsage usage() {
    return usage;
  }

  /** Under a local master the ranks end with the driver. */
  boolean mayLoseExecutors() {
    return !SparkEnv.get().executorId().equals("driver");
  }

  /** Each attempt of a run names its fits alike. */
  String nextFitName() {
    return "fit " + namedFits++;
  }

  boolean countsFits() {
    return expectedFits > 1;
  }

  void fitsEnded(int count) {
    endedFits += count;
    if (countsFits()) {
      communicator.report(new Progress(endedFits, expectedFits, Double.NaN));
    }
  }

  private void checkFeatures(RowJob<?> job, InputSpec input, RowForm form, int features)
      throws BadInputException {
    for (TaskSpec<?> spec : job.tasks()) {
      spec.task().checkColumns(input.features(), features);
    }
    if (form.moments()) {
      heap.beforeLoading(communicator, features, input.groups().count());
    }
  }

  /** Rows that suit the largest model also suit the others. */
  private static FitTask<?> largest(RowJob<?> job, DataSummary summary) {
    return job.tasks().stream()
        .<FitTask<?>>map(TaskSpec::task)
        .max(Comparator.comparingLong(task -> task.modelSize(summary, summary.columns()).numbers()))
        .orElseThrow();
  }
}
