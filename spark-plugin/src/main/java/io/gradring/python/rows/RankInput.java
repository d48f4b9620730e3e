package io.gradring.python.rows;

import io.gradring.comm.InternalCommunicator;
import io.gradring.python.rows.RowFile.Place;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import scala.collection.Iterator;

/**
 * One input, as a rank loads it. The rank writes the rows that Spark gave it as they come. For
 * shuffles, each rank also sorts one range of the whole table's hashes, and then deals those rows
 * out.
 */
final class RankInput implements AutoCloseable {
  /** Neither sum depends on the rows' order, their partitions or the workers. */
  record Loaded(List<Place> batches, long sumOfHashes, long rowBytes) {}

  private final ColumnWriter columns;
  private final RecordBatchWriter batch = new RecordBatchWriter();
  private final RowFile file;
  private final HashSorter sorter;
  private final List<Place> batches = new ArrayList<>();
  private long sumOfHashes;
  private long rowBytes;

  RankInput(StructType schema, RowFile file) throws IOException {
    this.columns = ColumnWriter.of(schema);
    this.file = file;
    this.sorter = new HashSorter(schema);
  }

  /** Writes a block of this rank's own rows. */
  void write(byte[] block) {
    for (Frames.Reader rows = new Frames.Reader(block); rows.advance(); ) {
      sumOfHashes += rows.hash();
      rowBytes += rows.rowBytes();
    }
    writeBatch(new Frames.Reader(block), file).ifPresent(batches::add);
  }

  /** Takes a row of this rank's range of hashes. */
  void sort(Frames.Reader row) {
    sorter.add(row);
  }

  Loaded loaded() {
    return new Loaded(batches, sumOfHashes, rowBytes);
  }

  /**
   * Writes the rows that this rank is dealt, and returns their batches in the order of the hashes.
   * This is a collective call.
   */
  List<Place> deal(InternalCommunicator communicator, Deal deal, RowFile mixed) throws IOException {
    long number =
        communicator.allGatherObject(sorter.rows()).stream()
            .limit(communicator.rank())
            .mapToLong(Long::longValue)
            .sum();
    List<List<Place>> bySender =
        Stream.<List<Place>>generate(ArrayList::new).limit(communicator.size()).toList();
    try (sorter;
        RowExchange exchange =
            new RowExchange(
                communicator,
                (sender, rows) -> writeBatch(rows, mixed).ifPresent(bySender.get(sender)::add))) {
      for (Iterator<InternalRow> rows = sorter.sorted(); rows.hasNext(); ) {
        UnsafeRow row = (UnsafeRow) rows.next();
        exchange.to(deal.rankOf(number++), row.getSizeInBytes()).add(row, 0, 0);
      }
      exchange.finish();
    }
    return bySender.stream().flatMap(List::stream).toList();
  }

  @Override
  public void close() {
    sorter.close();
  }

  /** The rows are the batch's one column: a struct. */
  private Optional<Place> writeBatch(Frames.Reader rows, RowFile target) {
    int count = 0;
    for (; rows.advance(); count++) {
      rows.copyTo(columns);
    }
    if (count == 0) {
      return Optional.empty();
    }
    columns.finish(batch);
    ByteBuffer message = batch.toMessage(count);
    return Optional.of(target.append(message));
  }
}
