package io.gradring.python.rows;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Rows on their way to a rank, end to end. A row's <em>input</em> says which of the run's {@code
 * Rows} it belongs to.
 *
 * <pre>
 *    0  the row's bytes (4)  its input (4)
 *    8  its hash (8)
 *   16  the row, in Spark's binary format
 * </pre>
 */
final class Frames {
  static final int HEADER_BYTES = 16;

  /** Walks over frames that lie in an array, or outside the heap. */
  static final class Reader {
    private final @Nullable Object base;
    private final long end;
    private long at;
    private long next;

    Reader(@Nullable Object base, long offset, long bytes) {
      this.base = base;
      this.next = offset;
      this.end = offset + bytes;
    }

    Reader(byte[] frames) {
      this(frames, Platform.BYTE_ARRAY_OFFSET, frames.length);
    }

    /** Moves to the next row, if there is one. */
    boolean advance() {
      if (next == end) {
        return false;
      }
      at = next;
      next += HEADER_BYTES + rowBytes();
      return true;
    }

    int rowBytes() {
      return Platform.getInt(base, at);
    }

    int input() {
      return Platform.getInt(base, at + Integer.BYTES);
    }

    long hash() {
      return Platform.getLong(base, at + Long.BYTES);
    }

    void copyTo(Frames frames) {
      frames.add(base, at + HEADER_BYTES, rowBytes(), input(), hash());
    }

    void copyTo(ColumnWriter writer) {
      writer.add(base, at + HEADER_BYTES, rowBytes());
    }

    void aim(UnsafeRow row) {
      row.pointTo(base, at + HEADER_BYTES, rowBytes());
    }
  }

  private byte[] bytes = new byte[0];
  private int size;

  static long hashOf(UnsafeRow row) {
    return XXH64.hashUnsafeWords(row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes(), 0);
  }

  void add(UnsafeRow row, int input, long hash) {
    add(row.getBaseObject(), row.getBaseOffset(), row.getSizeInBytes(), input, hash);
  }

  int size() {
    return size;
  }

  /** It is valid until the next {@link #add}. */
  Reader reader() {
    return new Reader(bytes, Platform.BYTE_ARRAY_OFFSET, size);
  }

  byte[] toArray() {
    return Arrays.copyOf(bytes, size);
  }

  void copyTo(long address) {
    Platform.copyMemory(bytes, Platform.BYTE_ARRAY_OFFSET, null, address, size);
  }

  void clear() {
    size = 0;
  }

  private void add(@Nullable Object base, long offset, int rowBytes, int input, long hash) {
    long at = Platform.BYTE_ARRAY_OFFSET + (long) size;
    size = Math.addExact(size, HEADER_BYTES + rowBytes);
    if (size > bytes.length) {
      bytes = Arrays.copyOf(bytes, Math.max(size, 2 * bytes.length));
    }
    Platform.putInt(bytes, at, rowBytes);
    Platform.putInt(bytes, at + Integer.BYTES, input);
    Platform.putLong(bytes, at + Long.BYTES, hash);
    Platform.copyMemory(base, offset, bytes, at + HEADER_BYTES, rowBytes);
  }
}
