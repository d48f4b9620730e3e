package io.gradring.ml.rows.sparse;

import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.IntStream;

/** Compressed rows on the heap, on their way to becoming {@link SparseRows}. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record SparseArrays(int columns, int[] starts, int[] indices, double[] values) {
  /** Must equal the constant in sparse_kernels.h. */
  private static final int TILE_ENTRIES = 1024;

  public SparseRows.Layout layout(boolean tiled) {
    BitSet used = new BitSet();
    if (tiled) {
      Arrays.stream(indices).forEach(used::set);
    }
    return new SparseRows.Layout(starts.length - 1, indices.length, tiled, used.cardinality());
  }

  /** Fills a view of this one's layout. */
  public void copyTo(SparseRows rows) {
    rows.starts().copyFrom(starts);
    rows.indices().copyFrom(indices);
    rows.values().copyFrom(values);
    SparseRows.Tiled tiled = rows.tiled();
    if (tiled != null) {
      tiled.rowTiles().copyFrom(firstInEachTile(starts));
      sortByColumn(tiled);
    }
  }

  static int tiles(int entries) {
    return Math.max(0, entries - 1) / TILE_ENTRIES + 1;
  }

  private void sortByColumn(SparseRows.Tiled tiled) {
    int[] next = new int[columns + 1];
    for (int index : indices) {
      next[index + 1]++;
    }
    int[] used = IntStream.range(0, columns).filter(column -> next[column + 1] > 0).toArray();
    for (int column = 0; column < columns; column++) {
      next[column + 1] += next[column];
    }
    int[] columnStarts = new int[used.length + 1];
    Arrays.setAll(columnStarts, i -> i < used.length ? next[used[i]] : indices.length);
    int[] columnRows = new int[indices.length];
    double[] columnValues = new double[indices.length];
    for (int row = 0; row < starts.length - 1; row++) {
      for (int entry = starts[row]; entry < starts[row + 1]; entry++) {
        int place = next[indices[entry]]++;
        columnRows[place] = row;
        columnValues[place] = values[entry];
      }
    }
    tiled.columnTiles().copyFrom(firstInEachTile(columnStarts));
    tiled.usedColumns().copyFrom(used);
    tiled.columnStarts().copyFrom(columnStarts);
    tiled.columnRows().copyFrom(columnRows);
    tiled.columnValues().copyFrom(columnValues);
  }

  /** It ends with the number of rows, so empty ones at the end belong to the last tile. */
  private static int[] firstInEachTile(int[] starts) {
    int rows = starts.length - 1;
    int[] firsts = new int[tiles(starts[rows]) + 1];
    for (int tile = 0, row = 0; tile < firsts.length - 1; tile++) {
      while (starts[row] < tile * TILE_ENTRIES) {
        row++;
      }
      firsts[tile] = row;
    }
    firsts[firsts.length - 1] = rows;
    return firsts;
  }
}
