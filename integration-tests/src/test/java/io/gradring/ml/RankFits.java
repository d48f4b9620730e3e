package io.gradring.ml;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.data.DataLoader;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.glm.Family;
import io.gradring.ml.glm.GlmKind;
import io.gradring.ml.glm.GlmTask;
import io.gradring.ml.glm.Link;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.input.HeapBlock;
import io.gradring.ml.input.InputSpec;
import io.gradring.ml.input.InputSpec.Labels;
import io.gradring.ml.linear.LeastSquaresTask;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Fits on one rank of a group, with no Spark. */
final class RankFits {
  static final GlmTask POISSON =
      new GlmTask(
          new GlmKind(new Family(false, 1), new Link(Link.Kind.LOG, 0)), 0.01, true, "label");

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
    boolean regresses = tasks.get(0) instanceof GlmTask || tasks.get(0) instanceof LeastSquaresTask;
    Labels labels = regresses ? Labels.REAL : new Labels(2, "");
    InputSpec input =
        new InputSpec("features", "label", null, labels, InputSpec.USUAL_BLOCK_BYTES, 0, false);
    try (RowStore store = new RowStore(comm, type, 0)) {
      DataSummary summary =
          DataLoader.load(comm, blocks.iterator(), input, false, columns -> {}, store);
      SolverConfig config = new SolverConfig(iterations, -1, null, 0, FitIdentity.NONE);
      tasks.get(0).arrange(store, summary, config);
      PackedRows rows = store.seal();
      List<FitContext> contexts =
          tasks.stream()
              .map(
                  task ->
                      new FitContext(comm, rows, summary, new FitRecorder(comm, config, summary)))
              .toList();
      tasks.get(0).runTogether(tasks, contexts);
      return new Fitted(rows.chunks(), contexts.get(0).recorder().history());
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
