package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;

/** The step of a stage that learns nothing, so that its function is known when it is planned. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record FixedMapping(int[] inputs, ColumnFunction function, int output) implements Step.Mapping {
  @Override
  public RowOperation bind(RowValues row, Fitted[] fitted) {
    return function.bind(row, inputs, output);
  }
}
