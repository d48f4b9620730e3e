package io.gradring.ml.feature.column;

import java.util.Iterator;
import java.util.function.DoubleToIntFunction;
import org.apache.spark.sql.catalyst.InternalRow;

/** Packs a partition's rows into {@link RawBatch}es. */
public final class RawPacker implements Iterator<RawBatch> {
  private final Iterator<InternalRow> rows;
  private final RawLayout layout;
  private final int stack;
  private final DoubleToIntFunction folds;

  /** The rows have the layout's columns. Only the last batch may end within a stack of rows. */
  public RawPacker(int partition, Iterator<InternalRow> rows, RawLayout layout, int stack) {
    this.rows = rows;
    this.layout = layout;
    this.stack = Math.max(1, stack);
    this.folds = layout.folds(partition);
  }

  @Override
  public boolean hasNext() {
    return rows.hasNext();
  }

  @Override
  public RawBatch next() {
    RawBatchBuilder batch = new RawBatchBuilder(layout, stack);
    int group = layout.width();
    while (!batch.isFull() && rows.hasNext()) {
      InternalRow row = rows.next();
      batch.add(row, folds.applyAsInt(row.isNullAt(group) ? -1 : row.getDouble(group)));
    }
    return batch.build();
  }
}
