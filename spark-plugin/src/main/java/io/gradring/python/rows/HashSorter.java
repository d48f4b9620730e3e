package io.gradring.python.rows;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter.PrefixComputer;
import org.apache.spark.sql.execution.UnsafeExternalRowSorter.PrefixComputer.Prefix;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.collection.unsafe.sort.PrefixComparators;
import org.apache.spark.util.collection.unsafe.sort.RecordComparator;
import scala.collection.Iterator;

/**
 * Sorts rows by their hashes, as unsigned numbers. It is Spark's sorter, and spills as that does.
 */
final class HashSorter implements AutoCloseable {
  /** Rows with one hash are equal, and so have no order. */
  private static final class Ties extends RecordComparator {
    @Override
    public int compare(Object base, long offset, int bytes, Object other, long at, int length) {
      return 0;
    }
  }

  private final Prefix hash = new Prefix();
  private final UnsafeRow row;
  private final UnsafeExternalRowSorter sorter;
  private long rows;

  HashSorter(StructType schema) throws IOException {
    row = new UnsafeRow(schema.fields().length);
    sorter =
        UnsafeExternalRowSorter.createWithRecordComparator(
            schema,
            Ties::new,
            PrefixComparators.BINARY,
            new PrefixComputer() {
              @Override
              public Prefix computePrefix(InternalRow any) {
                return hash;
              }
            },
            SparkEnv.get().memoryManager().pageSizeBytes(),
            true);
  }

  /** Cuts the hashes into so many rising ranges of one length, and says which has this one. */
  static int rangeOf(long hash, int ranges) {
    return (int) (((hash >>> Integer.SIZE) * ranges) >>> Integer.SIZE);
  }

  void add(Frames.Reader frame) {
    frame.aim(row);
    hash.value = frame.hash();
    rows++;
    try {
      sorter.insertRow(row);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  long rows() {
    return rows;
  }

  /** It gives {@link UnsafeRow}s, each valid until the next. */
  Iterator<InternalRow> sorted() throws IOException {
    return sorter.sort();
  }

  @Override
  public void close() {
    sorter.cleanupResources();
  }
}
