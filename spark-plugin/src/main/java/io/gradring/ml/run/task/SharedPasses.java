package io.gradring.ml.run.task;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.RowSet;
import java.util.List;

/** A task that gains by sharing its passes over the rows with others of its class. */
public interface SharedPasses<M> extends FitTask<M> {
  /** See {@link TaskGroup#of}. This task is the first of {@code tasks}. */
  TaskGroup<M> group(
      InternalCommunicator communicator, List<FitTask<M>> tasks, RowSet rows, boolean checkpointed);
}
