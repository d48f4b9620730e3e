package io.gradring.ml;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.family.glm.Distribution;
import io.gradring.ml.family.glm.GlmKind;
import io.gradring.ml.family.glm.GlmTask;
import io.gradring.ml.family.glm.LinkFunction;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.TaskGroup;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;

/** Fits on one rank of a group, with no Spark. */
final class RankFits {
  static final GlmTask POISSON =
      new GlmTask(
          new GlmKind(new Distribution(false, 1), new LinkFunction(LinkFunction.Kind.LOG, 0)),
          0.01,
          true,
          "label");

  /** The {@code history} is the first task's. */
  record Fitted(int chunks, List<Double> history) {}

  private RankFits() {}

  static <M> Fitted fit(
      InternalCommunicator comm,
      FitTask<M> task,
      DataType type,
      int iterations,
      List<Object[]> blocks)
      throws BadInputException, IOException {
    return fitTogether(comm, List.of(task), type, iterations, blocks);
  }

  /** As a tuner does. No fit ends before its last iteration. */
  static <M> Fitted fitTogether(
      InternalCommunicator comm,
      List<FitTask<M>> tasks,
      DataType type,
      int iterations,
      List<Object[]> blocks)
      throws BadInputException, IOException {
    try (RowStore store = TestRows.newStore(comm, type)) {
      DataSummary summary =
          TestRows.load(comm, blocks.iterator(), tasks.get(0).rowForm().labels(), 0, store);
      SolverConfig config = new SolverConfig(iterations, -1, null, 0, FitIdentity.NONE);
      tasks.get(0).arrange(store, summary, config);
      RowSet rows = new RowSet(store.seal(), summary);
      List<FitContext> contexts =
          tasks.stream()
              .map(task -> new FitRecorder(comm, config, summary))
              .map(
                  recorder ->
                      new FitContext(
                          comm, rows.rows(), summary, recorder, Optional.empty(), size -> {}))
              .toList();
      // As with checkpoints, no columns are merged.
      TaskGroup.of(comm, tasks, rows, true).run(0, contexts);
      return new Fitted(rows.rows().chunks(), contexts.get(0).recorder().history());
    }
  }

  /** As {@code RowPacker} makes them. The sparse form lists every entry. */
  static Object[] block(int rows, int columns, boolean sparse, long seed) {
    Random random = new Random(seed);
    return HeapBlock.toArrays(
        List.of(
            HeapBlock.of(
                columns,
                IntStream.range(0, rows).mapToDouble(row -> row % 2).toArray(),
                IntStream.range(0, rows).mapToDouble(row -> 1).toArray(),
                random.doubles((long) rows * columns).toArray(),
                IntStream.range(0, sparse ? rows + 1 : 0).map(row -> row * columns).toArray(),
                IntStream.range(0, sparse ? rows * columns : 0)
                    .map(entry -> entry % columns)
                    .toArray())));
  }
}
