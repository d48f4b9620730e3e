package io.gradring.ml.linear;

import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.data.RowSet;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitTask;
import io.gradring.ml.input.BadInputException;
import java.util.ArrayList;
import java.util.List;

/** A fit of a linear model, which can share its passes over the rows with others of its kind. */
public interface LinearTask<M> extends FitTask<M> {
  Solving<M> begin(FitContext context) throws BadInputException;

  @Override
  default M run(FitContext context) throws BadInputException {
    return Solving.finish(List.of(begin(context))).get(0);
  }

  /** The solvers' memory stays small beside the rows. Past that, it would cost more than a pass. */
  @Override
  default int mostTogether(RowSet set, InternalCommunicator communicator) {
    PackedRows rows = set.rows();
    long columns = rows.keptFeatures().map(kept -> kept.length).orElse(set.summary().columns());
    // L-BFGS has about 40 vectors, and each row of a chunk a few numbers.
    long each =
        (long) Double.BYTES
            * width(set.summary())
            * (40 * (columns + 1) + 4L * rows.mostRowsInChunk());
    long room =
        Math.min(Math.max(16 << 20, rows.bytes() / 4), communicator.memoryLimits().freeBytes() / 4);
    return (int) Math.max(1, Math.min(16, room / each));
  }

  @Override
  default List<M> runTogether(List<FitTask<M>> tasks, List<FitContext> contexts)
      throws BadInputException {
    List<Solving<M>> fits = new ArrayList<>();
    for (int i = 0; i < tasks.size(); i++) {
      fits.add(((LinearTask<M>) tasks.get(i)).begin(contexts.get(i)));
    }
    return Solving.finish(fits);
  }
}
