package io.gradring.ml.rows.input;

import java.util.Arrays;
import java.util.Objects;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/** MLlib's vectors as Spark's rows hold them. Making vector objects takes longer than most fits. */
public final class VectorStruct {
  public static final int FIELDS = 4;

  private static final int KIND = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;

  private static final byte SPARSE = 0;
  private static final byte DENSE = 1;

  /** Fewer elements are quicker in a loop. */
  private static final int MIN_BULK_COPY = 16;

  private VectorStruct() {}

  /**
   * Copies so many entries into Spark's binary form, which Spark then moves as one run of bytes. A
   * dense vector has no {@code indices}.
   */
  public static InternalRow of(int size, int @Nullable [] indices, double[] values, int entries) {
    return fill(new UnsafeRow(FIELDS), size, indices, values, entries);
  }

  /** The same, in a row of {@link #FIELDS} that is new, or that this has filled before. */
  public static InternalRow fill(
      UnsafeRow vector, int size, int @Nullable [] indices, double[] values, int entries) {
    // An array has its length, a bit for each element that is null, and the elements.
    int header = UnsafeArrayData.calculateHeaderPortionInBytes(entries) / Long.BYTES;
    int indicesAt = 1 + FIELDS;
    int valuesAt = indicesAt + (indices == null ? 0 : header + (entries + 1) / 2);
    int end = valuesAt + header + entries;
    long[] words = (long[]) vector.getBaseObject();
    if (words == null || words.length < end) {
      words = new long[end];
    } else {
      Arrays.fill(words, 0, valuesAt + header, 0);
    }
    vector.pointTo(words, Platform.LONG_ARRAY_OFFSET, Math.multiplyExact(end, Long.BYTES));
    if (indices == null) {
      vector.setByte(KIND, DENSE);
      vector.setNullAt(SIZE);
      vector.setNullAt(INDICES);
    } else {
      vector.setInt(SIZE, size);
      vector.setLong(INDICES, span(indicesAt, valuesAt));
      words[indicesAt] = entries;
      long first = Platform.LONG_ARRAY_OFFSET + (long) Long.BYTES * (indicesAt + header);
      for (int entry = 0; entry < entries; entry++) {
        Platform.putInt(words, first + (long) Integer.BYTES * entry, indices[entry]);
      }
    }
    vector.setLong(VALUES, span(valuesAt, end));
    words[valuesAt] = entries;
    for (int entry = 0; entry < entries; entry++) {
      words[valuesAt + header + entry] = Double.doubleToRawLongBits(values[entry]);
    }
    return vector;
  }

  public static InternalRow of(Vector vector) {
    return vector instanceof SparseVector sparse
        ? of(sparse.size(), sparse.indices(), sparse.values(), sparse.values().length)
        : of(vector.size(), null, vector.toArray(), vector.size());
  }

  /** A field's offset and length in bytes, from those in words. */
  private static long span(long first, long end) {
    return ((first * Long.BYTES) << Integer.SIZE) | ((end - first) * Long.BYTES);
  }

  public static int size(InternalRow vector) {
    return vector.getByte(KIND) == SPARSE ? vector.getInt(SIZE) : values(vector).numElements();
  }

  /** Null for a dense vector. */
  public static @Nullable ArrayData indices(InternalRow vector) {
    return vector.getByte(KIND) == SPARSE ? vector.getArray(INDICES) : null;
  }

  public static ArrayData values(InternalRow vector) {
    return vector.getArray(VALUES);
  }

  public static void copy(ArrayData values, double[] into, int at) {
    int count = values.numElements();
    if (values instanceof UnsafeArrayData binary && count >= MIN_BULK_COPY) {
      Objects.checkFromIndexSize(at, count, into.length);
      Platform.copyMemory(
          binary.getBaseObject(),
          binary.getBaseOffset() + UnsafeArrayData.calculateHeaderPortionInBytes(count),
          into,
          Platform.DOUBLE_ARRAY_OFFSET + (long) Double.BYTES * at,
          (long) Double.BYTES * count);
    } else {
      for (int i = 0; i < count; i++) {
        into[at + i] = values.getDouble(i);
      }
    }
  }
}
