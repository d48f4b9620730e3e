package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.ArrayUtils;

/** Drops the rows that have a null or a NaN for one of the numbers, or a null for a vector. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record DropIncomplete(int[] numbers, int[] vectors) implements Step.Mapping {
  static DropIncomplete of(List<PlannedColumn> columns) {
    return new DropIncomplete(
        columns.stream().filter(each -> !each.isVector()).mapToInt(PlannedColumn::slot).toArray(),
        columns.stream().filter(PlannedColumn::isVector).mapToInt(PlannedColumn::slot).toArray());
  }

  @Override
  public int[] inputs() {
    return ArrayUtils.addAll(numbers, vectors);
  }

  @Override
  public int output() {
    return NO_SLOT;
  }

  @Override
  public RowOperation bind(RowValues row, Fitted[] fitted) {
    VectorBuffer[] buffers =
        Arrays.stream(vectors).mapToObj(row::vector).toArray(VectorBuffer[]::new);
    return () -> {
      boolean complete = true;
      for (int slot : numbers) {
        complete &= !Double.isNaN(row.numbers[slot]);
      }
      for (VectorBuffer vector : buffers) {
        complete &= !vector.isNull;
      }
      return complete;
    };
  }
}
