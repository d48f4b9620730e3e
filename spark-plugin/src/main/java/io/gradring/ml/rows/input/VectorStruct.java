package io.gradring.ml.rows.input;

import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;
import java.util.Objects;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;

/** MLlib's vectors as Spark's rows hold them. Making vector objects takes longer than most fits. */
public final class VectorStruct {
  public static final int FIELDS = 4;

  private static final int KIND = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;

  private static final byte SPARSE = 0;
  private static final byte DENSE = 1;

  private VectorStruct() {}

  /** Copies so many entries. A dense vector has no {@code indices}. */
  public static InternalRow of(int size, int @Nullable [] indices, double[] values, int entries) {
    Object[] fields = new Object[FIELDS];
    fields[KIND] = indices == null ? DENSE : SPARSE;
    fields[VALUES] =
        UnsafeArrayData.fromPrimitiveArray(
            values, Platform.DOUBLE_ARRAY_OFFSET, entries, Double.BYTES);
    if (indices != null) {
      fields[SIZE] = size;
      fields[INDICES] =
          UnsafeArrayData.fromPrimitiveArray(
              indices, Platform.INT_ARRAY_OFFSET, entries, Integer.BYTES);
    }
    return new GenericInternalRow(fields);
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
    if (values instanceof UnsafeArrayData binary) {
      Objects.checkFromIndexSize(at, count, into.length);
      Platform.copyMemory(
          binary.getBaseObject(),
          binary.getBaseOffset() + UnsafeArrayData.calculateHeaderPortionInBytes(count),
          into,
          Platform.DOUBLE_ARRAY_OFFSET + (long) Double.BYTES * at,
          (long) Double.BYTES * count);
    } else {
      System.arraycopy(values.toDoubleArray(), 0, into, at, count);
    }
  }
}
