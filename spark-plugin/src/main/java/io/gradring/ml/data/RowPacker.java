package io.gradring.ml.data;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;

/**
 * Turns a partition's rows into blocks. A bad row ends it with a message in a block's place: an
 * exception would be retried, and arrive buried in a job's failure.
 */
public final class RowPacker implements Iterator<Object[]> {
  /** Below this share of entries, a sparse product is quicker than a dense one. */
  private static final double SPARSE_BELOW = 0.25;

  private static final long MOST_DENSE_ELEMENTS = 1 << 28;

  private final Iterator<InternalRow> rows;
  private final InputSpec input;
  private final List<CheckedRow> examples = new ArrayList<>();
  private int columns = -1;
  private boolean failed;

  private RowPacker(Iterator<InternalRow> rows, InputSpec input) {
    this.rows = rows;
    this.input = input;
  }

  public static JavaRDD<Object[]> blocks(Dataset<?> dataset, InputSpec input) {
    List<Column> columns =
        new ArrayList<>(
            List.of(functions.col(input.features()), functions.col(input.label()).cast("double")));
    if (input.weight() != null) {
      columns.add(functions.col(input.weight()).cast("double"));
    }
    return dataset
        .select(columns.toArray(Column[]::new))
        .queryExecution()
        .toRdd()
        .toJavaRDD()
        .mapPartitions(rows -> new RowPacker(rows, input));
  }

  @Override
  public boolean hasNext() {
    return !failed && rows.hasNext();
  }

  @Override
  public Object[] next() {
    try {
      long entries = gather();
      long cells = (long) examples.size() * columns;
      boolean sparse = input.stack() == 0 && (double) entries < SPARSE_BELOW * (double) cells;
      if (!sparse && cells > MOST_DENSE_ELEMENTS) {
        throw new BadInputException(
            "%d dense rows of %d features are too many for one block. Lower blockSize or maxBlockSizeInMB"
                .formatted(examples.size(), columns));
      }
      return (sparse ? sparse((int) entries) : dense()).toArrays();
    } catch (BadInputException problem) {
      failed = true;
      return HeapBlock.toArrays(problem);
    }
  }

  /** Reads a block's rows, in whole stacks, and returns how many entries they have. */
  private long gather() throws BadInputException {
    examples.clear();
    long entries = 0;
    while (rows.hasNext()
        && ((entries + 2L * examples.size()) * Double.BYTES < input.blockBytes()
            || examples.size() % Math.max(1, input.stack()) != 0)) {
      CheckedRow example = CheckedRow.read(rows.next(), input);
      if (columns >= 0 && example.size() != columns) {
        throw BadInputException.mixedSizes(input, columns, example.size());
      }
      columns = example.size();
      // Such a row counts for nothing, even in the statistics and the number of classes.
      if (example.weight() > 0) {
        examples.add(example);
        entries += input.stack() > 0 ? columns : example.values().length;
      }
    }
    return entries;
  }

  private HeapBlock dense() {
    double[] values = new double[examples.size() * columns];
    for (int row = 0; row < examples.size(); row++) {
      CheckedRow example = examples.get(row);
      int[] indices = example.indices();
      if (indices == null) {
        System.arraycopy(example.values(), 0, values, row * columns, columns);
      } else {
        for (int i = 0; i < indices.length; i++) {
          values[row * columns + indices[i]] = example.values()[i];
        }
      }
    }
    return block(values, new int[0], new int[0]);
  }

  private HeapBlock sparse(int entries) {
    double[] values = new double[entries];
    int[] indices = new int[entries];
    int[] starts = new int[examples.size() + 1];
    for (int row = 0; row < examples.size(); row++) {
      CheckedRow example = examples.get(row);
      int[] own = example.indices();
      int length = example.values().length;
      System.arraycopy(example.values(), 0, values, starts[row], length);
      for (int i = 0; i < length; i++) {
        indices[starts[row] + i] = own == null ? i : own[i];
      }
      starts[row + 1] = starts[row] + length;
    }
    return block(values, starts, indices);
  }

  private HeapBlock block(double[] values, int[] starts, int[] indices) {
    double[] labels = new double[examples.size()];
    double[] weights = new double[labels.length];
    int stack = input.stack();
    Arrays.setAll(labels, row -> examples.get(row).label());
    Arrays.setAll(
        weights,
        row ->
            stack == 0
                ? examples.get(row).weight()
                : 1.0 / Math.min(stack, labels.length - row / stack * stack));
    return new HeapBlock(columns, labels, weights, values, starts, indices);
  }
}
