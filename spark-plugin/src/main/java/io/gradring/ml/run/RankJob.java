package io.gradring.ml.run;

import io.gradring.ml.rows.input.BadInputException;
import java.io.IOException;
import java.io.Serializable;
import java.util.Iterator;

/**
 * What every rank does with its share of a {@link BlockInput}.
 *
 * @param <R> what rank 0 returns, in records, arrays and {@code ArrayList}s
 */
public interface RankJob<R> extends Serializable {
  /** All ranks must refuse bad input together. */
  R run(RankRun rank, Iterator<Object[]> blocks) throws BadInputException, IOException;
}
