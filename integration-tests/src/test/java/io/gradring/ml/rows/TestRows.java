package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.rows.input.RowGroups;
import io.gradring.ml.rows.storage.RowBudget;
import java.util.Iterator;

/** Loads rows on a rank, with no Spark. */
public final class TestRows {
  private TestRows() {}

  /** With half of what the backend has room for. */
  public static RowStore newStore(InternalCommunicator comm, DataType type) {
    return new RowStore(comm, type, RowBudget.exactly(comm.memoryLimits().freeBytes() / 2));
  }

  /** Sums up all ranks' blocks, with their moments. This is a collective call. */
  public static DataSummary load(
      InternalCommunicator comm,
      Iterator<Object[]> blocks,
      Labels labels,
      int stack,
      RowStore store)
      throws BadInputException {
    InputSpec input =
        new InputSpec(
            "features",
            "label",
            null,
            labels,
            InputSpec.USUAL_BLOCK_BYTES,
            stack,
            false,
            null,
            false,
            RowGroups.ONE);
    DataLoader loader = new DataLoader(comm, input, stack == 0, false);
    loader.read(blocks, columns -> {}, store);
    return loader.summariseForTraining(group -> true);
  }
}
