package io.gradring.ml.family.linear;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.TaskGroup;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Linear fits on the same rows, whose solvers go in step and share each pass. */
final class LinearGroup<M> implements TaskGroup<M> {
  private final InternalCommunicator communicator;
  private final List<LinearTask<M>> tasks;
  private final boolean checkpointed;
  private final int width;
  private final @Nullable MergedColumns merged;
  private final RowSet rows;

  LinearGroup(
      InternalCommunicator communicator,
      List<LinearTask<M>> tasks,
      RowSet given,
      boolean checkpointed) {
    this.communicator = communicator;
    this.tasks = tasks;
    this.checkpointed = checkpointed;
    this.width = tasks.stream().mapToInt(task -> task.width(given.summary())).max().orElseThrow();
    // A checkpoint's position must not depend on where the rows happen to lie.
    this.merged =
        !checkpointed && tasks.stream().allMatch(task -> task.unmerging().isPresent())
            ? MergedColumns.of(communicator, given, width).orElse(null)
            : null;
    this.rows = merged == null ? given : merged.rows();
  }

  @Override
  public RowSet rows() {
    return rows;
  }

  /** The solvers' memory stays small beside the rows. Past that, it would cost more than a pass. */
  @Override
  public int maxBatch() {
    // Two equal settings would write the same checkpoint at once.
    if (tasks.size() == 1 || checkpointed) {
      return 1;
    }
    PackedRows packed = rows.rows();
    long columns = packed.keptFeatures().map(kept -> kept.length).orElse(rows.summary().columns());
    // L-BFGS has about 40 vectors, and each row of a chunk a few numbers.
    long each = (long) Double.BYTES * width * (40 * (columns + 1) + 4L * packed.maxRowsInChunk());
    long room =
        Math.min(
            Math.max(16 << 20, packed.bytes() / 4), communicator.memoryLimits().freeBytes() / 4);
    int[] batch = {(int) Math.max(1, Math.min(16, room / each))};
    communicator.allReduce(batch, Op.MIN);
    return batch[0];
  }

  @Override
  public List<M> run(int first, List<FitContext> contexts) throws BadInputException {
    LinearTask<M> task = tasks.get(first);
    List<M> models =
        PendingFit.finish(task.beginAll(tasks.subList(first, first + contexts.size()), contexts));
    MergedColumns columns = merged;
    return columns == null
        ? models
        : models.stream()
            .map(model -> task.unmerging().orElseThrow().apply(model, columns))
            .toList();
  }

  @Override
  public void close() throws IOException {
    if (merged != null) {
      merged.close();
    }
  }
}
