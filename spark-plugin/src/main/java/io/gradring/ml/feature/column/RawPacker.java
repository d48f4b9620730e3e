package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.VectorStruct;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.DoubleToIntFunction;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/** Packs a partition's rows into the arrays of {@link RawBatch}es. */
public final class RawPacker implements Iterator<Object[]> {
  /** Enough rows that their texts repeat, since each batch lists its own. */
  private static final int BATCH_ENTRIES = 250_000;

  private final Iterator<InternalRow> rows;
  private final int numberColumns;
  private final int textColumns;
  private final int vectorColumns;
  private final int stack;
  private final DoubleToIntFunction folds;

  /** The rows have the layout's columns. Only the last batch may end within a stack of rows. */
  public RawPacker(int partition, Iterator<InternalRow> rows, RawLayout layout, int stack) {
    this.rows = rows;
    this.numberColumns = layout.numbers().size();
    this.textColumns = layout.texts().size();
    this.vectorColumns = layout.vectors().size();

    this.stack = Math.max(1, stack);
    this.folds = layout.folds(partition);
  }

  @Override
  public boolean hasNext() {
    return rows.hasNext();
  }

  @Override
  public Object[] next() {
    int width = Math.max(1, numberColumns + textColumns + vectorColumns);
    int capacity = Math.max(1, BATCH_ENTRIES / width / stack) * stack;
    Batch batch = new Batch(capacity);
    while (batch.count < capacity
        && (batch.vectorEntries < BATCH_ENTRIES || batch.count % stack != 0)
        && rows.hasNext()) {
      batch.add(rows.next());
    }
    return batch.finish().toArrays();
  }

  private final class Batch {
    private final int[] groups;
    private final long[] numbers;
    private final int[] codes;
    private final List<TextCodes> dictionaries = new ArrayList<>();
    private final List<@Nullable Object> vectors = new ArrayList<>();
    private int count;
    private long vectorEntries;

    Batch(int capacity) {
      groups = new int[capacity];
      numbers = new long[capacity * numberColumns];
      codes = new int[capacity * textColumns];
      for (int column = 0; column < textColumns; column++) {
        dictionaries.add(new TextCodes());
      }
    }

    void add(InternalRow row) {
      int field = 0;
      for (int at = count * numberColumns; field < numberColumns; field++) {
        numbers[at + field] =
            row.isNullAt(field)
                ? RowValues.NULL_BITS
                : Double.doubleToLongBits(row.getDouble(field));
      }
      for (int column = 0; column < textColumns; column++, field++) {
        codes[count * textColumns + column] =
            row.isNullAt(field) ? -1 : dictionaries.get(column).code(row.getUTF8String(field));
      }
      for (int column = 0; column < vectorColumns; column++, field++) {
        addVector(row.isNullAt(field) ? null : row.getStruct(field, VectorStruct.FIELDS));
      }
      groups[count++] = folds.applyAsInt(row.isNullAt(field) ? -1 : row.getDouble(field));
    }

    RawBatch finish() {
      boolean full = count == groups.length;
      return new RawBatch(
          full ? groups : Arrays.copyOf(groups, count),
          full ? numbers : Arrays.copyOf(numbers, count * numberColumns),
          full ? codes : Arrays.copyOf(codes, count * textColumns),
          dictionaries.stream().map(TextCodes::texts).toArray(String[][]::new),
          vectors.toArray());
    }

    private void addVector(@Nullable InternalRow vector) {
      ArrayData indices = vector == null ? null : VectorStruct.indices(vector);
      double[] values = vector == null ? null : VectorStruct.values(vector).toDoubleArray();
      vectors.add(
          vector == null || indices == null
              ? null
              : ArrayUtils.add(indices.toIntArray(), VectorStruct.size(vector)));
      vectors.add(values);
      vectorEntries += values == null ? 0 : values.length;
    }
  }
}
