package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** A fitted stage's function of one column. */
public interface ColumnFunction extends Serializable {
  /**
   * Takes a value as Spark's rows hold it. Returns null to leave it to MLlib's own function, as for
   * any that is an error.
   */
  @Nullable Object apply(@Nullable Object value);

  /** The same on a row's slots, which throws for such a value. Earlier steps are bound already. */
  Step.RowOperation bind(RowValues row, int[] inputs, int output);
}
