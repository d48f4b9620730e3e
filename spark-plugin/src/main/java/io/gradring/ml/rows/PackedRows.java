package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.RowGroups;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;

/** A rank's rows, in chunks. They never change, so several fits can read them in turn. */
public final class PackedRows {
  private final RowStore store;
  private final List<StoredChunk> chunks;
  private final DataType chunkType;

  PackedRows(RowStore store, List<StoredChunk> chunks, DataType chunkType) {
    this.chunks = chunks;
    this.store = store;
    this.chunkType = chunkType;
  }

  /** The same rows, whose chunks come as float64 however they are kept. */
  public PackedRows asFloat64() {
    return new PackedRows(store, chunks, DataType.FLOAT64);
  }

  /** The rows of some {@link RowGroups}. */
  public PackedRows ofGroups(IntPredicate wanted) {
    return new PackedRows(
        store, chunks.stream().filter(chunk -> wanted.test(chunk.group())).toList(), chunkType);
  }

  public long bytes() {
    return chunks.stream().mapToLong(chunk -> chunk.shape().bytes()).sum();
  }

  /** Returns how many of the bytes wanted for a copy of some rows the budget has room for. */
  public long reserveCopy(long wanted) {
    return store.budget().reserveCopy(wanted);
  }

  /** Takes the place of {@link #reserveCopy}. */
  public Pages.Room newPageRoom(InternalCommunicator communicator) {
    return new Pages.Room(communicator, store.budget());
  }

  /** How many numbers the rows' features are stored as. */
  public long entries() {
    return chunks.stream()
        .map(StoredChunk::shape)
        .mapToLong(shape -> shape.sparse() == null ? shape.values() : shape.sparse().entries())
        .sum();
  }

  public DataType chunkType() {
    return chunkType;
  }

  /** The feature in each column, if {@link RowStore#dropConstantColumns} left any out. */
  public Optional<int[]> keptFeatures() {
    return Optional.ofNullable(store.keptFeatures()).map(int[]::clone);
  }

  public int chunks() {
    return chunks.size();
  }

  public int rowsIn(int chunk) {
    return chunks.get(chunk).rows();
  }

  public long count() {
    return chunks.stream().mapToLong(StoredChunk::rows).sum();
  }

  public boolean hasSparse() {
    return chunks.stream().anyMatch(StoredChunk::isSparse);
  }

  public boolean hasDense() {
    return !chunks.stream().allMatch(StoredChunk::isSparse);
  }

  public int maxRowsInChunk() {
    return chunks.stream().mapToInt(StoredChunk::rows).max().orElse(0);
  }

  /** A chunk that is widened or not resident is valid for the work queued until the next call. */
  public DeviceChunk chunk(int index) {
    return store.read(chunks.get(index), chunkType);
  }
}
