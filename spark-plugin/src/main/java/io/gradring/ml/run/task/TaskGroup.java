package io.gradring.ml.run.task;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Closeable;
import java.io.IOException;
import java.util.List;

/** Tasks on the same rows, which a rank runs in batches. All methods are collective calls. */
public interface TaskGroup<M> extends Closeable {
  /** Unless the tasks share their passes, each is a batch of its own. */
  static <M> TaskGroup<M> of(
      InternalCommunicator communicator,
      List<FitTask<M>> tasks,
      RowSet rows,
      boolean checkpointed) {
    if (tasks.get(0) instanceof SharedPasses<M> first) {
      return first.group(communicator, tasks, rows, checkpointed);
    }
    return new TaskGroup<>() {
      @Override
      public RowSet rows() {
        return rows;
      }

      @Override
      public int maxBatch() {
        return 1;
      }

      @Override
      public List<M> run(int first, List<FitContext> contexts)
          throws BadInputException, IOException {
        return List.of(tasks.get(first).run(contexts.get(0)));
      }

      @Override
      public void close() {}
    };
  }

  /** The rows that the contexts must have. They may be a smaller copy of those that were given. */
  RowSet rows();

  int maxBatch();

  /** Runs one task in each context, from the task {@code first} on. */
  List<M> run(int first, List<FitContext> contexts) throws BadInputException, IOException;
}
