package io.gradring.python.rows;

import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.bitset.BitSetMethods;
import org.jspecify.annotations.Nullable;

/**
 * Turns a column's values from Spark's binary row format into an Arrow array. Spark's own writer
 * takes an array's numbers one by one, and this copies them at once. A boolean stays a byte. The
 * driver has refused the types that {@code _rows/columns.py} does not read.
 */
abstract class ColumnWriter {
  private final BitSet nulls = new BitSet();
  private int length;

  static ColumnWriter of(DataType type) {
    if (type instanceof UserDefinedType<?> vector) {
      return of(vector.sqlType());
    } else if (type instanceof StructType struct) {
      return new Structs(struct);
    } else if (type instanceof ArrayType array) {
      return new Lists(of(array.elementType()));
    } else if (type instanceof StringType || type instanceof BinaryType) {
      return new Binaries();
    }
    return new Numbers(type.defaultSize());
  }

  /** Adds the value that has these bytes in Spark's format. */
  final void add(@Nullable Object base, long offset, int bytes) {
    addValue(base, offset, bytes);
    length++;
  }

  final void addNull() {
    addPlaceholder();
    nulls.set(length++);
  }

  /** Hands over all values so far. */
  final void finish(RecordBatchWriter batch) {
    ArrowBuffer validity = new ArrowBuffer();
    batch.addNode(length, nulls.cardinality());
    if (!nulls.isEmpty()) {
      nulls.flip(0, length);
      byte[] bits = Arrays.copyOf(nulls.toByteArray(), (length + 7) / 8);
      validity.add(bits, Platform.BYTE_ARRAY_OFFSET, bits.length);
    }
    batch.addBuffer(validity);
    finishValues(batch);
    nulls.clear();
    length = 0;
  }

  abstract void addValue(@Nullable Object base, long offset, int bytes);

  abstract void addPlaceholder();

  abstract void finishValues(RecordBatchWriter batch);

  /** The bytes of a value's slot in an array. */
  int slotBytes() {
    return Long.BYTES;
  }

  /**
   * A slot holds a number itself. Of anything else it holds the size, and the place in its owner.
   */
  void addFromSlot(@Nullable Object base, long owner, long slot) {
    long placeAndSize = Platform.getLong(base, slot);
    add(base, owner + (placeAndSize >>> 32), (int) placeAndSize);
  }

  void addFromSlots(@Nullable Object base, long owner, long firstSlot, int count) {
    for (int i = 0; i < count; i++) {
      addFromSlot(base, owner, firstSlot + (long) i * slotBytes());
    }
  }

  private static final class Numbers extends ColumnWriter {
    private final ArrowBuffer values = new ArrowBuffer();
    private final int width;

    Numbers(int width) {
      this.width = width;
    }

    @Override
    int slotBytes() {
      return width;
    }

    @Override
    void addFromSlot(@Nullable Object base, long owner, long slot) {
      add(base, slot, width);
    }

    @Override
    void addFromSlots(@Nullable Object base, long owner, long firstSlot, int count) {
      addValue(base, firstSlot, count * width);
      super.length += count;
    }

    @Override
    void addValue(@Nullable Object base, long offset, int bytes) {
      values.add(base, offset, bytes);
    }

    @Override
    void addPlaceholder() {
      values.addZeros(width);
    }

    @Override
    void finishValues(RecordBatchWriter batch) {
      batch.addBuffer(values);
    }
  }

  private static final class Binaries extends ColumnWriter {
    private final ArrowBuffer offsets = new ArrowBuffer();
    private final ArrowBuffer values = new ArrowBuffer();

    @Override
    void addValue(@Nullable Object base, long offset, int bytes) {
      offsets.addInt(values.size());
      values.add(base, offset, bytes);
    }

    @Override
    void addPlaceholder() {
      offsets.addInt(values.size());
    }

    @Override
    void finishValues(RecordBatchWriter batch) {
      offsets.addInt(values.size());
      batch.addBuffer(offsets);
      batch.addBuffer(values);
    }
  }

  /** Spark's array is a count, a bit for each null, and a slot for each element. */
  private static final class Lists extends ColumnWriter {
    private final ArrowBuffer offsets = new ArrowBuffer();
    private final ColumnWriter elements;

    Lists(ColumnWriter elements) {
      this.elements = elements;
    }

    @Override
    void addValue(@Nullable Object base, long offset, int bytes) {
      offsets.addInt(elements.length);
      int count = (int) Platform.getLong(base, offset);
      long nullBits = offset + Long.BYTES;
      long slots = offset + UnsafeArrayData.calculateHeaderPortionInBytes(count);
      if (!BitSetMethods.anySet(base, nullBits, (slots - nullBits) / Long.BYTES)) {
        elements.addFromSlots(base, offset, slots, count);
        return;
      }
      for (int i = 0; i < count; i++) {
        if (BitSetMethods.isSet(base, nullBits, i)) {
          elements.addNull();
        } else {
          elements.addFromSlot(base, offset, slots + (long) i * elements.slotBytes());
        }
      }
    }

    @Override
    void addPlaceholder() {
      offsets.addInt(elements.length);
    }

    @Override
    void finishValues(RecordBatchWriter batch) {
      offsets.addInt(elements.length);
      batch.addBuffer(offsets);
      elements.finish(batch);
    }
  }

  /** Spark's row, or a vector in one, is a bit for each null and eight bytes for each field. */
  private static final class Structs extends ColumnWriter {
    private final List<ColumnWriter> fields;

    Structs(StructType type) {
      fields = Arrays.stream(type.fields()).map(field -> of(field.dataType())).toList();
    }

    @Override
    void addValue(@Nullable Object base, long offset, int bytes) {
      long slots = offset + UnsafeRow.calculateBitSetWidthInBytes(fields.size());
      for (int i = 0; i < fields.size(); i++) {
        if (BitSetMethods.isSet(base, offset, i)) {
          fields.get(i).addNull();
        } else {
          fields.get(i).addFromSlot(base, offset, slots + (long) i * Long.BYTES);
        }
      }
    }

    @Override
    void addPlaceholder() {
      fields.forEach(ColumnWriter::addNull);
    }

    @Override
    void finishValues(RecordBatchWriter batch) {
      fields.forEach(field -> field.finish(batch));
    }
  }
}
