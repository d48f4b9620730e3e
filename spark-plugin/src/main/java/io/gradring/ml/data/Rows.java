package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.core.Internals;
import io.gradring.core.Kernels;
import io.gradring.core.Spare;
import io.gradring.core.SparseRows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** A rank's rows, in chunks: in the backend's memory up to a budget, and past that in a file. */
public final class Rows implements AutoCloseable {
  /** With no memory of its own, the chunk is at {@code start} in the file. */
  private record Place(Chunk.Shape shape, @Nullable Tensor memory, long start) {}

  private final Communicator communicator;
  private final Kernels kernels;
  private final DataType type;
  private final long budget;
  private final Spare widened;
  private final List<Place> places = new ArrayList<>();
  private DataType chunkType;
  private long residentBytes;
  private int columns;
  private @Nullable Spill spill;

  /** A {@code budget} of 0 is half of what the backend has room for. */
  public Rows(Communicator communicator, DataType type, long budget) {
    this.communicator = communicator;
    this.kernels = Kernels.of(communicator);
    this.type = type;
    this.chunkType = type;
    this.budget = budget > 0 ? budget : Internals.room(communicator) / 2;
    this.widened = new Spare(communicator);
  }

  public long budget() {
    return budget;
  }

  public DataType chunkType() {
    return chunkType;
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

  /** A chunk that is widened or from the file is for the work queued until the next call. */
  public Chunk chunk(int index) {
    Place place = places.get(index);
    Chunk.Shape shape = place.shape();
    Tensor memory =
        place.memory() != null ? place.memory() : spill().read(place.start(), shape.bytes());
    Tensor reals = shape.realsIn(memory);
    if (chunkType != type) {
      Tensor stored = reals;
      reals = widened.of(chunkType, stored.count());
      kernels.toFloat64(stored, 0, reals);
    }
    return shape.view(memory, reals, columns);
  }

  /** From now on chunks come as float64, however they are kept. */
  public void widenChunks() {
    chunkType = DataType.FLOAT64;
  }

  /**
   * Joins the dense chunks in memory, so that a pass takes few launches. They grow as far as suits
   * the backend, given that a pass needs so many more bytes for each row.
   */
  public void joinDenseChunks(long workingBytesPerRow) {
    long limit =
        Math.min(Internals.residentBatchBytes(communicator), Internals.room(communicator) / 4);
    long mostRows = limit / ((columns + 2L) * chunkType.bytes() + workingBytesPerRow);
    List<Place> apart = List.copyOf(places);
    List<Place> run = new ArrayList<>();
    long rowsInRun = 0;
    places.clear();
    for (Place place : apart) {
      if (place.memory() == null || place.shape().sparse() != null) {
        places.add(place);
        continue;
      }
      if (rowsInRun + place.shape().rows() > mostRows) {
        join(run);
        rowsInRun = 0;
      }
      run.add(place);
      rowsInRun += place.shape().rows();
    }
    join(run);
  }

  public boolean canRenumberColumns() {
    return places.stream()
        .allMatch(place -> place.shape().sparse() != null && place.memory() != null);
  }

  /**
   * Gives the columns that have entries new numbers up to {@code unwanted}, in their old order. The
   * columns that get that last number may be left out of transposed products.
   */
  public void renumberColumns(IntUnaryOperator numbers, int unwanted) {
    for (int index = 0; index < places.size(); index++) {
      SparseRows sparse = Objects.requireNonNull(chunk(index).sparse());
      replace(sparse.indices(), numbers);
      SparseRows.Tiled tiled = sparse.tiled();
      if (tiled != null) {
        replace(tiled.usedColumns(), numbers.andThen(number -> number == unwanted ? -1 : number));
      }
    }
    columns = unwanted + 1;
  }

  @Override
  public void close() throws IOException {
    for (Place place : places) {
      if (place.memory() != null) {
        place.memory().close();
      }
    }
    widened.close();
    if (spill != null) {
      spill.close();
    }
  }

  /** How much of the budget is left. */
  long room() {
    return budget - residentBytes;
  }

  void add(Block block) {
    columns = block.columns();
    if (block.rows() == 0) {
      return;
    }
    Chunk.Shape shape = Chunk.Shape.of(block, type, communicator);
    if (shape.bytes() <= room()) {
      Place place = allocate(shape);
      view(place).fill(block);
      places.add(place);
      residentBytes += shape.bytes();
    } else {
      long start =
          spill().append(shape.bytes(), memory -> view(new Place(shape, memory, 0)).fill(block));
      places.add(new Place(shape, null, start));
    }
  }

  /** Adds the run's chunks as one, and empties the run. */
  private void join(List<Place> run) {
    if (run.size() > 1) {
      int rows = run.stream().mapToInt(place -> place.shape().rows()).sum();
      Place joined = allocate(new Chunk.Shape(type, rows, (long) rows * columns, null));
      Chunk to = view(joined);
      long row = 0;
      for (Place place : run) {
        Chunk from = view(place);
        kernels.copy(from.values(), to.values().slice(row * columns, from.values().count()));
        kernels.copy(from.labels(), to.labels().slice(row, from.rows()));
        kernels.copy(from.weights(), to.weights().slice(row, from.rows()));
        row += from.rows();
        Objects.requireNonNull(place.memory()).close();
      }
      places.add(joined);
    } else {
      places.addAll(run);
    }
    run.clear();
  }

  private Place allocate(Chunk.Shape shape) {
    return new Place(shape, Internals.privateBytes(communicator, shape.bytes()), 0);
  }

  private Chunk view(Place place) {
    Tensor memory = Objects.requireNonNull(place.memory());
    return place.shape().view(memory, place.shape().realsIn(memory), columns);
  }

  private static void replace(Tensor integers, IntUnaryOperator change) {
    int[] values = new int[(int) integers.count()];
    integers.copyTo(values);
    Arrays.setAll(values, i -> change.applyAsInt(values[i]));
    integers.copyFrom(values);
  }

  private Spill spill() {
    if (spill == null) {
      spill = new Spill(communicator);
    }
    return spill;
  }
}
