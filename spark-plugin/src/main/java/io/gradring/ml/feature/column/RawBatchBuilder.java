package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.VectorStruct;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/** Collects the rows of one {@link RawBatch}. */
public final class RawBatchBuilder {
  /** Enough rows that their texts repeat, since each batch lists its own. */
  private static final int BATCH_ENTRIES = 250_000;

  private final int numberColumns;
  private final int textColumns;
  private final int vectorColumns;
  private final int stack;
  private final int[] groups;
  private final long[] numbers;
  private final int[] codes;
  private final List<TextCodes> dictionaries = new ArrayList<>();
  private final List<@Nullable Object> vectors = new ArrayList<>();
  private int count;
  private long vectorEntries;

  /** It is full only at a multiple of {@code stack} rows. */
  public RawBatchBuilder(RawLayout layout, int stack) {
    this.stack = stack;
    numberColumns = layout.numbers().size();
    textColumns = layout.texts().size();
    vectorColumns = layout.vectors().size();
    int capacity = Math.max(1, BATCH_ENTRIES / Math.max(1, layout.width()) / stack) * stack;
    groups = new int[capacity];
    numbers = new long[capacity * numberColumns];
    codes = new int[capacity * textColumns];
    for (int column = 0; column < textColumns; column++) {
      dictionaries.add(new TextCodes());
    }
  }

  public boolean isFull() {
    return count == groups.length || (vectorEntries >= BATCH_ENTRIES && count % stack == 0);
  }

  /** The row begins with the layout's columns. */
  public void add(InternalRow row, int group) {
    int field = 0;
    for (int at = count * numberColumns; field < numberColumns; field++) {
      numbers[at + field] =
          row.isNullAt(field) ? RowValues.NULL_BITS : Double.doubleToLongBits(row.getDouble(field));
    }
    for (int column = 0; column < textColumns; column++, field++) {
      codes[count * textColumns + column] =
          row.isNullAt(field) ? -1 : dictionaries.get(column).code(row.getUTF8String(field));
    }
    for (int column = 0; column < vectorColumns; column++, field++) {
      addVector(row.isNullAt(field) ? null : row.getStruct(field, VectorStruct.FIELDS));
    }
    groups[count++] = group;
  }

  public RawBatch build() {
    boolean whole = count == groups.length;
    return new RawBatch(
        whole ? groups : Arrays.copyOf(groups, count),
        whole ? numbers : Arrays.copyOf(numbers, count * numberColumns),
        whole ? codes : Arrays.copyOf(codes, count * textColumns),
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
