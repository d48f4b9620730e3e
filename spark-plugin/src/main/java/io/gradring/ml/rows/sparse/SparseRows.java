package io.gradring.ml.rows.sparse;

import io.gradring.Tensor;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Compressed rows in the backend's memory, with int32 starts and indices. Kernels do not check
 * these, so whoever makes one answers for their ranges.
 *
 * @param tiled what a GPU needs beside them
 */
public record SparseRows(
    int columns, Tensor starts, Tensor indices, Tensor values, @Nullable Tiled tiled) {
  /**
   * The same entries by column, so that the transposed product needs no atomics, and for both
   * orders the first row or column that starts in each tile of entries or after it.
   *
   * @param usedColumns those that have entries; the entries of a negative one are dropped
   */
  public record Tiled(
      Tensor rowTiles,
      Tensor columnTiles,
      Tensor usedColumns,
      Tensor columnStarts,
      Tensor columnRows,
      Tensor columnValues) {}

  /** How sparse rows lie in a run of reals and a run of int32. */
  public record Layout(int rows, int entries, boolean isTiled, int usedColumns) {
    public long reals() {
      return isTiled ? 2L * entries : entries;
    }

    public long integers() {
      return Arrays.stream(integerCounts()).sum();
    }

    public SparseRows view(int columns, Tensor reals, Tensor integers) {
      long[] counts = integerCounts();
      Tensor[] parts = new Tensor[counts.length];
      long start = 0;
      for (int i = 0; i < parts.length; start += counts[i++]) {
        parts[i] = integers.slice(start, counts[i]);
      }
      Tiled tiled =
          isTiled
              ? new Tiled(
                  parts[2], parts[3], parts[4], parts[5], parts[6], reals.slice(entries, entries))
              : null;
      return new SparseRows(columns, parts[1], parts[0], reals.slice(0, entries), tiled);
    }

    private long[] integerCounts() {
      long tiles = SparseArrays.tiles(entries) + 1L;
      return isTiled
          ? new long[] {entries, rows + 1L, tiles, tiles, usedColumns, usedColumns + 1L, entries}
          : new long[] {entries, rows + 1L};
    }
  }

  public int rows() {
    return (int) starts.count() - 1;
  }
}
