package io.gradring.ml.rows.input;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Packs a partition's rows into blocks. Each element has a block for every group that has rows, so
 * that the ranks get equal shares of each group. A bad row ends the partition with a message in the
 * blocks' place: an exception would be retried, and arrive buried in a job's failure.
 */
public final class RowPacker implements Iterator<Object[]> {
  /** How many fields of a row it reads. */
  public static final int FIELDS = 6;

  private final Iterator<InternalRow> rows;
  private final InputSpec input;
  private final CheckedRow row;
  private final List<BlockBuilder> builders;
  private final int partition;
  private int packed;
  private int columns = -1;
  private boolean failed;

  /** The rows have the fields of {@link #select}. */
  public RowPacker(int partition, Iterator<InternalRow> rows, InputSpec input) {
    this.partition = partition;
    this.rows = rows;
    this.input = input;
    this.row = new CheckedRow(input, partition);
    this.builders =
        IntStream.range(0, input.groups().stored())
            .mapToObj(group -> new BlockBuilder(input, group))
            .toList();
  }

  /** The features, the label, the weight, the offset, the evaluator's weight and the group. */
  public static Dataset<Row> select(Dataset<?> dataset, InputSpec input) {
    return dataset.select(CheckedRow.columns(input));
  }

  public static JavaRDD<Object[]> blocks(JavaRDD<InternalRow> selected, InputSpec input) {
    return selected.mapPartitionsWithIndex(
        (partition, rows) -> new RowPacker(partition, rows, input), false);
  }

  @Override
  public boolean hasNext() {
    return !failed && rows.hasNext();
  }

  @Override
  public Object[] next() {
    try {
      fillOneBlock();
      List<HeapBlock> blocks = new ArrayList<>();
      for (BlockBuilder builder : builders) {
        if (!builder.isEmpty() && (builder.hasWholeStacks() || !rows.hasNext())) {
          blocks.add(builder.take());
        }
      }
      // Rows that all weigh nothing still tell the size of the vectors.
      return HeapBlock.toArrays(blocks.isEmpty() ? List.of(HeapBlock.empty(columns)) : blocks);
    } catch (BadInputException problem) {
      failed = true;
      return HeapBlock.toArrays(problem);
    }
  }

  private void fillOneBlock() throws BadInputException {
    RowGroups groups = input.groups();
    long first = input.numbered() ? RowNumbers.first(partition, packed++) : 0;
    for (int read = 0; rows.hasNext(); read++) {
      if (input.numbered() && read == RowNumbers.MAX_ROWS_IN_BLOCK) {
        return;
      }
      row.read(rows.next());
      if (columns >= 0 && row.size != columns) {
        throw BadInputException.mixedSizes(input, columns, row.size);
      }
      columns = row.size;
      // A row of no weight counts for nothing, even in the statistics and the number of classes.
      boolean trains = row.weight > 0 || input.numbered();
      if (input.numbered()) {
        row.offset = (double) (first + read);
      }
      if (trains || groups.scored()) {
        BlockBuilder builder = builders.get(trains ? row.group : groups.count() + row.group);
        builder.add(row);
        if (builder.isFull()) {
          return;
        }
      } else {
        row.copyEntries(new double[row.entries()], new int[row.entries()], 0);
      }
    }
  }
}
