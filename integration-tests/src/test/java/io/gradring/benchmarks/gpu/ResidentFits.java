package io.gradring.benchmarks.gpu;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Checkpoints;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitMonitor;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.TaskGroup;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Rows that stay on the GPU in float64, on which tasks are fitted again and again. */
final class ResidentFits implements AutoCloseable {
  /** {@code firstIteration} is the part of the seconds until the first iteration had ended. */
  record Timed<M>(List<M> models, double seconds, double firstIteration) {}

  private final InternalCommunicator comm;
  private final RowStore store;
  private final RowSet rows;

  /** Arranges the rows to suit {@code task}. Labels are real numbers if there are no classes. */
  ResidentFits(InternalCommunicator comm, GeneratedRows data, int classes, FitTask<?> task)
      throws BadInputException {
    this.comm = comm;
    this.store = TestRows.newStore(comm, DataType.FLOAT64);
    DataSummary summary = data.load(comm, store, classes, 0);
    task.arrange(store, summary, config(1, 0));
    this.rows = new RowSet(store.seal(), summary);
  }

  /** Fits as many of the tasks together as a tuner would. */
  <M> Timed<M> fit(List<FitTask<M>> tasks, int maxIterations, double tolerance) {
    TaskGroup<M> group = TaskGroup.of(comm, tasks, rows, false);
    int batches = (tasks.size() - 1) / group.maxBatch() + 1;
    List<M> models = new ArrayList<>();
    comm.synchronize();
    Stopwatch watch = new Stopwatch();
    for (int batch = 1; batch <= batches; batch++) {
      List<FitTask<M>> together = tasks.subList(models.size(), tasks.size() * batch / batches);
      List<FitContext> contexts =
          together.stream().map(task -> context(config(maxIterations, tolerance), watch)).toList();
      Runnable closeTensors = comm.tensorScope();
      try {
        models.addAll(group.run(models.size(), contexts));
      } catch (BadInputException | IOException e) {
        throw new IllegalStateException("Cannot fit the generated rows: " + e.getMessage(), e);
      }
      closeTensors.run();
    }
    comm.synchronize();
    return new Timed<>(models, watch.seconds(), watch.firstIteration);
  }

  @Override
  public void close() throws IOException {
    store.close();
  }

  private FitContext context(SolverConfig config, Stopwatch watch) {
    FitRecorder recorder = new FitRecorder(comm, config, rows.summary());
    recorder.setMonitor(watch);
    return new FitContext(
        comm, rows.rows(), rows.summary(), recorder, Optional.empty(), size -> {});
  }

  private static SolverConfig config(int maxIterations, double tolerance) {
    return new SolverConfig(maxIterations, tolerance, null, 0, FitIdentity.NONE);
  }

  /** An iteration is recorded with its objective, so its work on the GPU has ended by then. */
  private static final class Stopwatch implements FitMonitor {
    private final long began = System.nanoTime();
    double firstIteration = Double.NaN;

    double seconds() {
      return (double) (System.nanoTime() - began) / 1e9;
    }

    @Override
    public void observe(long iteration) {
      if (iteration == 1) {
        firstIteration = seconds();
      }
    }

    @Override
    public boolean endsFit() {
      return false;
    }

    @Override
    public FitIdentity identity() {
      return FitIdentity.NONE;
    }

    @Override
    public void declare(Checkpoints checkpoints) {}

    @Override
    public void afterRestore() {}
  }
}
