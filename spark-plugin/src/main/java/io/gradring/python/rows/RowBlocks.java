package io.gradring.python.rows;

import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Cuts a partition into blocks of {@link Frames}. Each is of one input, and becomes one batch. */
final class RowBlocks implements Iterator<byte[]> {
  private static final long USUAL_BYTES = 1 << 20;

  /** Python pays for each column of each batch, so a wide table gets larger batches. */
  private static final long MIN_COLUMN_BYTES = 8 << 10;

  private static final class Pending {
    final Frames frames = new Frames();
    long rowBytes;

    byte[] finish() {
      byte[] block = frames.toArray();
      frames.clear();
      rowBytes = 0;
      return block;
    }
  }

  private final Iterator<InternalRow> rows;
  private final StructType schema;
  private final int input;
  private final long blockBytes;
  private final List<Pending> parts;
  private @Nullable UnsafeProjection toBinary;

  /** With a {@code split}, rows whose last column is true go to the input after this one. */
  RowBlocks(Iterator<InternalRow> rows, StructType schema, int input, boolean split) {
    this.rows = rows;
    this.schema = schema;
    this.input = input;
    this.blockBytes = Math.max(USUAL_BYTES, schema.fields().length * MIN_COLUMN_BYTES);
    this.parts = split ? List.of(new Pending(), new Pending()) : List.of(new Pending());
  }

  @Override
  public boolean hasNext() {
    return rows.hasNext() || parts.stream().anyMatch(part -> part.frames.size() > 0);
  }

  @Override
  public byte[] next() {
    while (rows.hasNext()) {
      UnsafeRow row = binary(rows.next());
      int index = parts.size() > 1 && row.getBoolean(row.numFields() - 1) ? 1 : 0;
      Pending part = parts.get(index);
      part.frames.add(row, input + index, Frames.hashOf(row));
      part.rowBytes += row.getSizeInBytes();
      if (part.rowBytes >= blockBytes) {
        return part.finish();
      }
    }
    return parts.stream().filter(part -> part.frames.size() > 0).findFirst().orElseThrow().finish();
  }

  private UnsafeRow binary(InternalRow row) {
    if (row instanceof UnsafeRow binary) {
      return binary;
    }
    if (toBinary == null) {
      toBinary = UnsafeProjection.create(schema);
    }
    return toBinary.apply(row);
  }
}
