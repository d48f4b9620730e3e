package io.gradring.ml.rows.input;

import java.util.Arrays;

/** Collects one group's rows into a block. Dense rows are copied once, to where they stay. */
final class BlockBuilder {
  /** Below this share of entries, a sparse product is quicker than a dense one. */
  private static final double SPARSE_BELOW = 0.25;

  private static final long MAX_DENSE_ELEMENTS = 1 << 28;
  private static final int FIRST_ROWS = 64;
  private static final int MAX_FIRST_ENTRIES = 1 << 20;

  private final InputSpec input;
  private final int group;
  private double[] labels = new double[FIRST_ROWS];
  private double[] weights = new double[FIRST_ROWS];
  private double[] offsets = new double[FIRST_ROWS];
  private double[] scoreWeights = new double[FIRST_ROWS];
  private int[] starts = new int[FIRST_ROWS + 1];
  private double[] values = new double[0];
  private int[] indices = new int[0];
  private int rows;
  private int columns;

  /** From the first sparse row on, every entry has an index. */
  private boolean indexed;

  BlockBuilder(InputSpec input, int group) {
    this.input = input;
    this.group = group;
  }

  void add(CheckedRow row) throws BadInputException {
    columns = row.size;
    int at = starts[rows];
    makeRoom(at, row);
    if (row.isSparse() && !indexed) {
      indexed = true;
      for (int entry = 0; entry < at; entry++) {
        indices[entry] = entry % columns;
      }
    }
    row.copyEntries(values, indices, at);
    for (int i = 0; indexed && !row.isSparse() && i < columns; i++) {
      indices[at + i] = i;
    }
    labels[rows] = row.label;
    weights[rows] = row.weight;
    offsets[rows] = row.offset;
    scoreWeights[rows] = row.scoreWeight;
    starts[++rows] = at + row.entries();
  }

  boolean isFull() {
    long entries = input.stack() > 0 ? (long) rows * columns : starts[rows];
    return (entries + 2L * rows) * Double.BYTES >= input.blockBytes() && hasWholeStacks();
  }

  boolean hasWholeStacks() {
    return input.stack() == 0 || rows % input.stack() == 0;
  }

  boolean isEmpty() {
    return rows == 0;
  }

  /** Starts again from no rows. */
  HeapBlock take() throws BadInputException {
    int entries = starts[rows];
    long cells = (long) rows * columns;
    boolean sparse = input.stack() == 0 && entries < SPARSE_BELOW * (double) cells;
    checkDenseSize(sparse ? 0 : cells);
    HeapBlock block =
        new HeapBlock(
            columns,
            group,
            Arrays.copyOf(labels, rows),
            stackedWeights(),
            sparse ? Arrays.copyOf(values, entries) : denseValues(),
            Arrays.copyOf(starts, sparse ? rows + 1 : 0),
            Arrays.copyOf(indices, sparse ? entries : 0),
            Arrays.copyOf(offsets, input.offset() == null && !input.numbered() ? 0 : rows),
            Arrays.copyOf(scoreWeights, input.groups().scoreWeight() == null ? 0 : rows));
    rows = 0;
    indexed = false;
    return block;
  }

  private double[] denseValues() {
    if (indexed) {
      double[] dense = new double[rows * columns];
      for (int row = 0; row < rows; row++) {
        for (int entry = starts[row]; entry < starts[row + 1]; entry++) {
          dense[row * columns + indices[entry]] = values[entry];
        }
      }
      return dense;
    } else if (values.length > starts[rows]) {
      return Arrays.copyOf(values, starts[rows]);
    }
    double[] whole = values;
    values = new double[0];
    return whole;
  }

  private double[] stackedWeights() {
    double[] stacked = Arrays.copyOf(weights, rows);
    int stack = input.stack();
    for (int row = 0; stack > 1 && row < rows; row++) {
      stacked[row] /= Math.min(stack, rows - row / stack * stack);
    }
    return stacked;
  }

  private void makeRoom(int at, CheckedRow row) throws BadInputException {
    if (rows == labels.length) {
      labels = Arrays.copyOf(labels, 2 * rows);
      weights = Arrays.copyOf(weights, 2 * rows);
      offsets = Arrays.copyOf(offsets, 2 * rows);
      scoreWeights = Arrays.copyOf(scoreWeights, 2 * rows);
      starts = Arrays.copyOf(starts, 2 * rows + 1);
    }
    long needed = (long) at + row.entries();
    if (needed > values.length) {
      checkDenseSize(needed);
      long room = row.isSparse() ? 0 : Math.min(usualDenseEntries(), MAX_FIRST_ENTRIES);
      values = Arrays.copyOf(values, (int) Math.max(needed, Math.max(room, 2L * at)));
    }
    if ((indexed || row.isSparse()) && indices.length < values.length) {
      indices = Arrays.copyOf(indices, values.length);
    }
  }

  /** The entries of a block that {@link #isFull} of dense rows. */
  private long usualDenseEntries() {
    long unit = Math.max(1, input.stack());
    long unitBytes = unit * (columns + 2L) * Double.BYTES;
    return ((input.blockBytes() - 1) / unitBytes + 1) * unit * columns;
  }

  private void checkDenseSize(long elements) throws BadInputException {
    if (elements > MAX_DENSE_ELEMENTS) {
      throw new BadInputException(
          "%d dense rows of %d features are too many for one block. Lower blockSize or maxBlockSizeInMB"
              .formatted(rows, columns));
    }
  }
}
