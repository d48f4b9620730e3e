package io.gradring.python.rows;

import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Turns a partition's rows into Arrow record batches. */
final class ArrowBatches implements Iterator<byte[]> {
  private static final long USUAL_BYTES = 1 << 20;

  /** Python pays for each column of each batch, so a wide table gets larger batches. */
  private static final long MIN_COLUMN_BYTES = 8 << 10;

  private final Iterator<InternalRow> rows;
  private final StructType schema;
  private final long batchBytes;

  /** One, or with a split those of the rows whose last column is false, and true. */
  private final List<Pending> parts;

  private @Nullable UnsafeProjection toBinary;

  ArrowBatches(Iterator<InternalRow> rows, StructType schema, boolean split) {
    this.rows = rows;
    this.schema = schema;
    this.batchBytes = Math.max(USUAL_BYTES, schema.fields().length * MIN_COLUMN_BYTES);
    this.parts =
        split ? List.of(new Pending(schema), new Pending(schema)) : List.of(new Pending(schema));
  }

  @Override
  public boolean hasNext() {
    return rows.hasNext() || parts.stream().anyMatch(part -> part.count > 0);
  }

  @Override
  public byte[] next() {
    while (rows.hasNext()) {
      UnsafeRow row = binary(rows.next());
      Pending part = parts.get(parts.size() > 1 && row.getBoolean(row.numFields() - 1) ? 1 : 0);
      part.add(row);
      if (part.bytes >= batchBytes) {
        return part.finish();
      }
    }
    return parts.stream().filter(part -> part.count > 0).findFirst().orElseThrow().finish();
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

  /** The rows of the next batch, as its one column: a struct. */
  private static final class Pending {
    private final ColumnWriter writer;
    private int count;
    private long bytes;

    /** A sum does not depend on the rows' order, their partitions or the workers. */
    private long hashes;

    Pending(StructType schema) {
      writer = ColumnWriter.of(schema);
    }

    void add(UnsafeRow row) {
      writer.add(row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes());
      count++;
      hashes +=
          XXH64.hashUnsafeWords(row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes(), 0);
      bytes += row.getSizeInBytes();
    }

    byte[] finish() {
      RecordBatchWriter batch = new RecordBatchWriter();
      writer.finish(batch);
      byte[] message = batch.toMessage(count, hashes);
      hashes = 0;
      count = 0;
      bytes = 0;
      return message;
    }
  }
}
