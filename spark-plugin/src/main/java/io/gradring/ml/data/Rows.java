package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Internals;
import io.gradring.core.LinearKernels.SparseRows;
import io.gradring.core.Spare;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** A rank's rows, in chunks: in the backend's memory up to a budget, and past that in a file. */
public final class Rows implements AutoCloseable {
  /** With no memory of its own, the chunk is at {@code start} in the file. */
  private record Place(Chunk.Shape shape, @Nullable Tensor memory, long start) {}

  private final Communicator communicator;
  private final DataType type;
  private final long budget;
  private final Spare staging;
  private final List<Place> places = new ArrayList<>();
  private final List<Block> pending = new ArrayList<>();
  private long pendingBytes;
  private long residentBytes;
  private int columns;
  private @Nullable Spill spill;

  /** A {@code budget} of 0 is half of what the backend has room for. */
  public Rows(Communicator communicator, DataType type, long budget) {
    this.communicator = communicator;
    this.type = type;
    this.budget = budget > 0 ? budget : Internals.room(communicator) / 2;
    this.staging = new Spare(communicator);
  }

  public long budget() {
    return budget;
  }

  public int chunks() {
    return places.size();
  }

  public int rowsIn(int chunk) {
    return places.get(chunk).shape().rows();
  }

  public long count() {
    return places.stream().mapToLong(place -> place.shape().rows()).sum();
  }

  public int mostRowsInChunk() {
    return places.stream().mapToInt(place -> place.shape().rows()).max().orElse(0);
  }

  /** A chunk from the file is valid until the next call. */
  public Chunk chunk(int index) {
    Place place = places.get(index);
    Tensor memory = place.memory();
    if (memory == null) {
      memory = staging.of(DataType.UINT8, place.shape().bytes());
      spill().read(place.start(), memory);
    }
    return place.shape().view(memory, columns);
  }

  public boolean canRenumberColumns() {
    return places.stream().allMatch(place -> place.shape().isSparse() && place.memory() != null);
  }

  /** Gives the columns that have entries new numbers below {@code count}, in their old order. */
  public void renumberColumns(IntUnaryOperator numbers, int count) {
    for (int index = 0; index < places.size(); index++) {
      SparseRows sparse = chunk(index).sparse();
      if (sparse != null) {
        int[] indices = new int[(int) sparse.indices().count()];
        sparse.indices().copyTo(indices);
        Arrays.setAll(indices, i -> numbers.applyAsInt(indices[i]));
        sparse.indices().copyFrom(indices);
      }
    }
    columns = count;
  }

  @Override
  public void close() throws IOException {
    for (Place place : places) {
      if (place.memory() != null) {
        place.memory().close();
      }
    }
    staging.close();
    if (spill != null) {
      spill.close();
    }
  }

  /** Small blocks are joined up to the size that suits the backend. {@link #flush} must follow. */
  void add(Block block) {
    if (!pending.isEmpty()
        && (pending.get(0).isSparse() != block.isSparse()
            || pendingBytes + block.bytes()
                > Math.min(budget, Internals.batchBytes(communicator)))) {
      flush();
    }
    columns = block.columns();
    if (block.rows() > 0) {
      pending.add(block);
      pendingBytes += block.bytes();
    }
  }

  void flush() {
    if (pending.isEmpty()) {
      return;
    }
    Block block = Block.join(pending);
    pending.clear();
    pendingBytes = 0;
    Chunk.Shape shape = Chunk.Shape.of(block, type);
    boolean fits = residentBytes + shape.bytes() <= budget;
    Tensor memory =
        fits
            ? Internals.privateBytes(communicator, shape.bytes())
            : staging.of(DataType.UINT8, shape.bytes());
    shape.view(memory, columns).fill(block);
    places.add(fits ? new Place(shape, memory, 0) : new Place(shape, null, spill().append(memory)));
    residentBytes += fits ? shape.bytes() : 0;
  }

  private Spill spill() {
    if (spill == null) {
      spill = new Spill();
    }
    return spill;
  }
}
