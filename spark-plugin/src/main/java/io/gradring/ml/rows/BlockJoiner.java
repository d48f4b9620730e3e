package io.gradring.ml.rows;

import io.gradring.memory.MemoryLimits;
import io.gradring.ml.rows.input.HeapBlock;
import java.util.ArrayList;
import java.util.List;

/**
 * Joins small blocks of one kind, dense or sparse, into chunks of a size that suits the backend.
 */
final class BlockJoiner {
  /** A sparse chunk is on the heap three times while it is made, beside Spark's own data. */
  private static final int HEAP_PER_SPARSE_BYTE = 16;

  private final RowStore rows;
  private final long usualBytes;
  private final long maxSparseBytes;
  private final List<HeapBlock> pending = new ArrayList<>();
  private long pendingBytes;
  private long pendingRows;

  /** The joiners of so many groups share the heap. */
  BlockJoiner(MemoryLimits limits, RowStore rows, int groups) {
    this.rows = rows;
    this.usualBytes = Math.min(rows.budget().bytes(), limits.batchBytes());
    this.maxSparseBytes =
        Math.min(limits.residentBatchBytes(), limits.heapBytes() / HEAP_PER_SPARSE_BYTE / groups);
  }

  /** {@code classes} are those seen so far. {@link #flush} must follow. */
  void add(HeapBlock block, int classes) {
    long bytes = pendingBytes + block.bytes();
    // Dense chunks grow later, in the backend's memory. Sparse ones cannot, so they grow here, with
    // room for their margins and for a GPU's second copy of the entries.
    long margins = (pendingRows + block.rows()) * Double.BYTES * classes;
    boolean grows =
        block.isSparse() && bytes + margins <= Math.min(maxSparseBytes, rows.budget().room() / 4);
    if (bytes > usualBytes && !grows) {
      flush();
    }
    pending.add(block);
    pendingBytes += block.bytes();
    pendingRows += block.rows();
    if (pendingBytes >= usualBytes && !grows) {
      // While the block is still in the cache.
      flush();
    }
  }

  void flush() {
    if (!pending.isEmpty()) {
      HeapBlock joined = HeapBlock.join(pending);
      pending.clear();
      pendingBytes = 0;
      pendingRows = 0;
      rows.add(joined);
    }
  }
}
