package io.gradring.ml.run;

import io.gradring.Op;
import io.gradring.Progress;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.DataLoader;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.MergedColumns;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowSet;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.fit.FitResult;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.input.RowGroups;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One rank's rows, on which it runs any number of fits. All methods are collective calls. */
public final class LoadedRows {
  /** Gets the results in the order of their tasks. */
  public interface Listener {
    void fitted(int index, FitResult<?> result) throws BadInputException;
  }

  private final InternalCommunicator communicator;
  private final DataLoader loader;
  private final RowGroups groups;
  private final PackedRows all;
  private final RowSet whole;
  private int expected = 1;
  private int done;

  LoadedRows(
      InternalCommunicator communicator,
      DataLoader loader,
      RowGroups groups,
      PackedRows all,
      DataSummary summary) {
    this.communicator = communicator;
    this.loader = loader;
    this.groups = groups;
    this.all = all;
    this.whole = new RowSet(all.ofGroups(groups::trains), summary);
  }

  public InternalCommunicator communicator() {
    return communicator;
  }

  /** With more than one, the run reports the fits that have ended, and not their iterations. */
  public void expectFits(int count) {
    expected = count;
  }

  /** What a fit with no folds trains on. */
  public RowSet whole() {
    return whole;
  }

  public RowSet without(int fold) throws BadInputException {
    IntPredicate others = group -> groups.trains(group) && group != fold;
    return new RowSet(all.ofGroups(others), loader.summariseForTraining(others));
  }

  /** With the rows that weigh nothing in training. */
  public PackedRows of(int fold) {
    return all.ofGroups(group -> group % groups.count() == fold);
  }

  public void fit(List<TaskSpec<?>> tasks, RowSet rows, Listener listener)
      throws BadInputException, IOException {
    try (MergedColumns merged = merge(tasks, rows).orElse(null)) {
      fitInBatches(tasks, merged == null ? rows : merged.rows(), merged, listener);
    }
  }

  private Optional<MergedColumns> merge(List<TaskSpec<?>> tasks, RowSet rows) {
    // A checkpoint's position must not depend on where the rows happen to lie.
    if (tasks.get(0).config().folder() != null
        || !tasks.stream().allMatch(spec -> spec.task().takesMergedColumns())) {
      return Optional.empty();
    }
    int width =
        tasks.stream().mapToInt(spec -> spec.task().width(rows.summary())).max().orElseThrow();
    return MergedColumns.of(communicator, rows, width);
  }

  private void fitInBatches(
      List<TaskSpec<?>> tasks, RowSet rows, @Nullable MergedColumns merged, Listener listener)
      throws BadInputException, IOException {
    Optional<RowSet> validation =
        groups.setsRowsAside()
            ? Optional.of(new RowSet(of(1), loader.summarise(group -> group == 1)))
            : Optional.empty();
    int most = tasks.size() == 1 ? 1 : mostTogether(tasks, rows);
    int batches = (tasks.size() - 1) / most + 1;
    int index = 0;
    for (int batch = 1; batch <= batches; batch++) {
      List<TaskSpec<?>> together =
          tasks.subList(index, (int) ((long) tasks.size() * batch / batches));
      for (FitResult<?> result : run(together, rows, merged, validation)) {
        listener.fitted(index++, result);
        done++;
      }
      if (expected > 1) {
        communicator.report(new Progress(done, expected, Double.NaN));
      }
    }
  }

  private int mostTogether(List<TaskSpec<?>> tasks, RowSet rows) {
    // Two equal settings would write the same checkpoint at once.
    if (tasks.get(0).config().folder() != null) {
      return 1;
    }
    int[] most = {
      tasks.stream()
          .mapToInt(spec -> spec.task().mostTogether(rows, communicator))
          .min()
          .orElseThrow()
    };
    communicator.allReduce(most, Op.MIN);
    return most[0];
  }

  @SuppressWarnings("unchecked") // Tasks that share rows are of one class.
  private <M> List<FitResult<M>> run(
      List<TaskSpec<?>> specs,
      RowSet rows,
      @Nullable MergedColumns merged,
      Optional<RowSet> validation)
      throws BadInputException, IOException {
    List<FitTask<M>> tasks = specs.stream().map(spec -> (FitTask<M>) spec.task()).toList();
    List<FitContext> contexts = new ArrayList<>();
    for (TaskSpec<?> spec : specs) {
      FitRecorder recorder = new FitRecorder(communicator, spec.config(), rows.summary());
      if (expected > 1) {
        recorder.reportNothing();
      }
      contexts.add(new FitContext(communicator, rows.rows(), rows.summary(), recorder, validation));
    }
    Runnable closeTensors = communicator.tensorScope();
    List<M> models = tasks.get(0).runTogether(tasks, contexts);
    closeTensors.run();
    return IntStream.range(0, specs.size())
        .mapToObj(
            i ->
                contexts
                    .get(i)
                    .recorder()
                    .result(
                        merged == null
                            ? models.get(i)
                            : tasks.get(i).expand(models.get(i), merged)))
        .toList();
  }
}
