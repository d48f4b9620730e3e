package io.gradring.ml.run;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitSnapshots;
import io.gradring.ml.rows.DataLoader;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.RowGroups;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.FitResult;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.TaskGroup;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;

/** One rank's rows, on which it runs any number of fits. All methods are collective calls. */
public final class LoadedRows {
  /** Gets a task's result. */
  public interface Listener<M> {
    void fitted(FitResult<M> result) throws BadInputException;
  }

  /** A task to run. Listeners are called in the order of their requests. */
  public record Request<M>(TaskSpec<M> spec, Listener<M> listener) {}

  private final RankRun rank;
  private final InternalCommunicator communicator;
  private final DataLoader loader;
  private final RowGroups groups;
  private final PackedRows all;
  private final RowSet whole;
  private final FitContext.SizeCheck heap;

  LoadedRows(
      RankRun rank,
      DataLoader loader,
      RowGroups groups,
      PackedRows all,
      DataSummary summary,
      FitContext.SizeCheck heap) {
    this.heap = heap;
    this.rank = rank;
    this.communicator = rank.communicator();
    this.loader = loader;
    this.groups = groups;
    this.all = all;
    this.whole = new RowSet(all.ofGroups(groups::trains), summary);
  }

  public InternalCommunicator communicator() {
    return communicator;
  }

  /** See {@link RankRun#expectFits}. */
  public void expectFits(int count) {
    rank.expectFits(count);
  }

  /** What a fit with no folds trains on. */
  public RowSet whole() {
    return whole;
  }

  public RowSet without(int fold) throws BadInputException {
    IntPredicate others = group -> groups.trains(group) && group != fold;
    return new RowSet(all.ofGroups(others), loader.summariseForTraining(others));
  }

  /** Includes rows of weight 0, which are scored but not trained on. */
  public PackedRows of(int fold) {
    return all.ofGroups(group -> group % groups.count() == fold);
  }

  @SuppressWarnings("unchecked") // Tasks that share rows are of one class.
  public void fit(List<Request<?>> requests, RowSet rows) throws BadInputException, IOException {
    fitAlike(requests.stream().map(request -> (Request<Object>) request).toList(), rows);
  }

  private <M> void fitAlike(List<Request<M>> requests, RowSet rows)
      throws BadInputException, IOException {
    List<FitTask<M>> tasks = requests.stream().map(request -> request.spec().task()).toList();
    boolean checkpointed = requests.get(0).spec().config().folder() != null;
    try (TaskGroup<M> group = TaskGroup.of(communicator, tasks, rows, checkpointed)) {
      Optional<RowSet> validation =
          groups.setsRowsAside()
              ? Optional.of(new RowSet(of(1), loader.summarise(number -> number == 1)))
              : Optional.empty();
      int batches = (tasks.size() - 1) / group.maxBatch() + 1;
      for (int batch = 1, first = 0; batch <= batches; batch++) {
        int end = (int) ((long) tasks.size() * batch / batches);
        List<FitContext> contexts =
            requests.subList(first, end).stream()
                .map(
                    request ->
                        context(
                            request.spec().config(),
                            group.rows(),
                            !group.rows().equals(rows),
                            validation))
                .toList();
        Runnable closeTensors = communicator.tensorScope();
        List<M> models = group.run(first, contexts);
        closeTensors.run();
        for (int i = 0; i < models.size(); i++) {
          requests
              .get(first + i)
              .listener()
              .fitted(contexts.get(i).recorder().result(models.get(i)));
        }
        first = end;
        rank.fitsEnded(models.size());
      }
    }
  }

  /** The columns of rows that a group has {@code rearranged} depend on the number of ranks. */
  private FitContext context(
      SolverConfig config, RowSet rows, boolean rearranged, Optional<RowSet> validation) {
    FitRecorder recorder = new FitRecorder(communicator, config, rows.summary());
    if (rank.countsFits()) {
      recorder.reportNothing();
    } else if (rank.mayLoseExecutors()) {
      String layout =
          rows.summary().rows()
              + " rows"
              + (rearranged ? " on " + communicator.size() + " ranks" : "");
      recorder.keepSnapshots(new FitSnapshots.Identity(rank.nextFitName(), layout));
    }
    return new FitContext(communicator, rows.rows(), rows.summary(), recorder, validation, heap);
  }
}
