package io.gradring.ml.family.tree;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.rows.Pages;
import org.jspecify.annotations.Nullable;

/**
 * Binned rows in one page: their labels, any weights, a sparse form's starts, and the bins.
 *
 * @param trains false for rows that only validate
 */
record BinnedChunk(Pages.Page page, int rows, int entryBytes, boolean weighted, boolean trains) {
  /**
   * The entry of a dense row is a column's bin. A sparse row has an int for each bin that is not
   * its column's bin of zero, numbered through all columns.
   */
  static final int SPARSE_ENTRY_BYTES = Integer.BYTES;

  /** Valid for the work queued until another chunk is read. */
  record View(
      Tensor labels, @Nullable Tensor weights, @Nullable Tensor starts, DeviceTensor bins) {}

  static long bytes(int rows, long entries, int entryBytes, boolean weighted) {
    return (weighted ? 2L : 1L) * Double.BYTES * rows
        + (entryBytes == SPARSE_ENTRY_BYTES ? Integer.BYTES * (rows + 1L) : 0)
        + entries * entryBytes;
  }

  static View view(DeviceTensor memory, int rows, int entryBytes, boolean weighted) {
    long start = bytes(rows, 0, entryBytes, weighted);
    long reals = (weighted ? 2L : 1L) * rows;
    Tensor numbers = memory.as(DataType.FLOAT64, reals);
    return new View(
        numbers.slice(0, rows),
        weighted ? numbers.slice(rows, rows) : null,
        entryBytes == SPARSE_ENTRY_BYTES
            ? memory
                .slice(reals * Double.BYTES, start - reals * Double.BYTES)
                .as(DataType.INT32, rows + 1L)
            : null,
        memory.slice(start, memory.count() - start));
  }

  View read() {
    return view(page.read(), rows, entryBytes, weighted);
  }
}
