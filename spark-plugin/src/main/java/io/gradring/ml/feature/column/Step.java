package io.gradring.ml.feature.column;

import io.gradring.Communicator;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.Optional;

/** One thing that a stage does with one column. What it learns has a slot, as columns do. */
public interface Step extends Serializable {
  int NO_SLOT = -1;

  /** May include {@link #NO_SLOT}. */
  int[] inputs();

  /** A filter has {@link #NO_SLOT}. */
  int output();

  /** A step's work on the current row. */
  interface RowOperation {
    /** Returns false to drop the row. Throws where MLlib would fail, or has to decide. */
    boolean apply() throws BadInputException;
  }

  /** Sums towards what a step learns. */
  interface Reduction extends RowOperation {
    /** Ends a pass, and is empty if it needs another. This is a collective call. */
    Optional<Fitted> merge(Communicator communicator) throws BadInputException;
  }

  /** Computes a column, or filters rows. */
  interface Mapping extends Step {
    RowOperation bind(RowValues row, Fitted[] fitted);
  }

  /** Learns from all rows that reach it. */
  interface Fitting extends Step {
    Reduction start(RowValues row);
  }
}
