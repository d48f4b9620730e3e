package io.gradring.ml.solver;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.data.Rows;
import io.gradring.ml.data.Summary;
import java.io.IOException;
import java.io.Serializable;

/** What every rank does in one fit, once its rows are loaded. */
public interface Task extends Serializable {
  /** What a task works with. */
  record Site(Communicator communicator, Rows rows, Summary summary, Journal journal) {}

  /** How the rows are kept. */
  default DataType type() {
    return DataType.FLOAT64;
  }

  /** Returns the arrays of the model. Only rank 0's are used. */
  double[][] run(Site site) throws BadInput, IOException;
}
