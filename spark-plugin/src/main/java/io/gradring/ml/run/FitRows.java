package io.gradring.ml.run;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowPacker;
import io.gradring.ml.run.task.InputSize;
import java.io.IOException;
import java.util.Iterator;

/** Runs a job on rows that {@link RowPacker} has packed. */
record FitRows<R>(RowJob<R> job, InputSpec input) implements RankJob<R> {
  record Measure() implements BlockInput.Measure {
    @Override
    public InputSize of(Object[] block) throws BadInputException {
      return InputSize.of(HeapBlock.fromArrays(block));
    }
  }

  @Override
  public R run(RankRun rank, Iterator<Object[]> blocks) throws BadInputException, IOException {
    return rank.fit(job, input, 0, blocks);
  }
}
