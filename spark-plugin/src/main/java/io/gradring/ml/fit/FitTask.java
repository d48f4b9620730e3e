package io.gradring.ml.fit;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.MergedColumns;
import io.gradring.ml.data.RowSet;
import io.gradring.ml.data.RowStore;
import io.gradring.ml.input.BadInputException;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;

/**
 * What every rank does in one fit.
 *
 * @param <M> the numbers of the fitted model, in records and arrays
 */
public interface FitTask<M> extends Serializable {
  /** How the rows are kept. */
  default DataType type() {
    return DataType.FLOAT64;
  }

  /** Whether it keeps a second copy of the rows, which then gets half of their budget. */
  default boolean copiesRows() {
    return false;
  }

  /** Whether it reads the means and variances of the features. */
  default boolean needsMoments() {
    return true;
  }

  /** Refuses a size of the vectors in a column, as soon as the first rows are read. */
  default void checkColumns(String features, int columns) throws BadInputException {
    if (columns == 0) {
      throw new BadInputException(
          "the column '" + features + "' has vectors of size 0. It must be at least 1");
    }
  }

  /** The coefficients for each feature of a linear model. */
  default int width(DataSummary summary) {
    return 1;
  }

  /** What {@link #width} counts, for a refusal. */
  default String widthName() {
    return "classes";
  }

  /** Asked on the driver, to choose the number of workers. */
  default Workload workload(InputSize input) {
    return Workload.linear(input, 1);
  }

  /** Suits the loaded rows to this task's passes, before they are sealed. */
  default void arrange(RowStore rows, DataSummary summary, SolverConfig config) {}

  /** Only rank 0's model is used. */
  M run(FitContext context) throws BadInputException, IOException;

  /** Whether both want their rows kept and arranged alike. */
  default boolean sharesRowsWith(FitTask<?> other) {
    return getClass() == other.getClass()
        && type() == other.type()
        && copiesRows() == other.copiesRows()
        && needsMoments() == other.needsMoments();
  }

  /** How many tasks like this one a rank can run together, and gain by it. */
  default int mostTogether(RowSet rows, InternalCommunicator communicator) {
    return 1;
  }

  /** Whether it takes the same steps on {@link MergedColumns}. */
  default boolean takesMergedColumns() {
    return false;
  }

  /** Turns a model of merged columns into that of the features. */
  default M expand(M model, MergedColumns columns) {
    throw new UnsupportedOperationException("Cannot fit merged columns");
  }

  /** Runs tasks that share their rows with this one, each in its context. */
  default List<M> runTogether(List<FitTask<M>> tasks, List<FitContext> contexts)
      throws BadInputException, IOException {
    List<M> models = new ArrayList<>();
    for (int i = 0; i < tasks.size(); i++) {
      models.add(tasks.get(i).run(contexts.get(i)));
    }
    return models;
  }

  /** What its progress counts. */
  default String stepName() {
    return "iteration";
  }
}
