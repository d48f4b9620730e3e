package io.gradring.ml.pipeline;

import io.gradring.ml.feature.FusedScan;
import io.gradring.ml.feature.column.RawBatch;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.run.BlockInput;
import io.gradring.ml.run.task.InputSize;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** A table's raw columns as a run's input. */
public final class RawInput {
  private RawInput() {}

  /** See {@link FusedScan#batches}. */
  public static BlockInput of(Dataset<Row> selected, RawLayout layout, int stack) {
    return new BlockInput(
        selected,
        FusedScan.batches(selected, layout, stack).map(RawBatch::toArrays),
        new Measure());
  }

  /** The size of the encoded rows, taking each raw value for one feature. */
  private record Measure() implements BlockInput.Measure {
    @Override
    public InputSize of(Object[] block) {
      RawBatch batch = RawBatch.fromArrays(block);
      long entries = batch.entries();
      return new InputSize(
          batch.rows(), entries * Double.BYTES, 1, (int) (entries / Math.max(1, batch.rows())), 1);
    }
  }
}
