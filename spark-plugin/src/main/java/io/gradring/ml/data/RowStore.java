package io.gradring.ml.data;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.sparse.SparseRows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Owns the memory of a rank's rows: the backend's up to a budget, and past that a file. Rows are
 * added and arranged, and then read only through {@link #seal}.
 */
public final class RowStore implements AutoCloseable {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final DataType type;
  private final long budget;
  private final ScratchTensor widened;
  private final List<StoredChunk> chunks = new ArrayList<>();
  private long residentBytes;
  private int columns;
  private int @Nullable [] keptFeatures;
  private @Nullable SpillFile spill;
  private boolean sealed;

  /** A {@code budget} of 0 is half of what the backend has room for. */
  public RowStore(InternalCommunicator communicator, DataType type, long budget) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.type = type;
    this.budget = budget > 0 ? budget : communicator.memoryLimits().freeBytes() / 2;
    this.widened = communicator.newScratch();
  }

  public DataType type() {
    return type;
  }

  /**
   * Joins the dense chunks in memory, so that a pass takes few launches. They grow as far as suits
   * the backend, given that a pass needs so many more bytes for each row.
   */
  public void joinDenseChunks(long workingBytesPerRow) {
    checkNotSealed();
    MemoryLimits limits = communicator.memoryLimits();
    long limit = Math.min(limits.residentBatchBytes(), limits.freeBytes() / 4);
    long mostRows = limit / ((columns + 2L) * type.bytes() + workingBytesPerRow);
    List<StoredChunk> apart = List.copyOf(chunks);
    List<StoredChunk> run = new ArrayList<>();
    long rowsInRun = 0;
    chunks.clear();
    for (StoredChunk chunk : apart) {
      if (!chunk.isInMemory() || chunk.isSparse()) {
        chunks.add(chunk);
        continue;
      }
      if (rowsInRun + chunk.rows() > mostRows) {
        join(run);
        rowsInRun = 0;
      }
      run.add(chunk);
      rowsInRun += chunk.rows();
    }
    join(run);
  }

  /**
   * If every rank's rows are sparse and in memory, keeps only the columns that vary: in wide data
   * they are few. One last column takes the others' entries, and transposed products may leave it
   * out. This is a collective call.
   */
  public void dropConstantColumns(ColumnMoments moments) {
    checkNotSealed();
    int[] possible = {
      chunks.stream().allMatch(chunk -> chunk.isSparse() && chunk.isInMemory()) ? 1 : 0
    };
    communicator.allReduce(possible, Op.MIN);
    if (possible[0] == 0) {
      return;
    }
    double[] variances = moments.variances();
    int[] varying = IntStream.range(0, variances.length).filter(i -> variances[i] > 0).toArray();
    if (varying.length < variances.length) {
      renumberColumns(varying, variances.length);
      keptFeatures = varying;
      columns = varying.length + 1;
    }
  }

  /** Ends all changes. The rows are valid until this is closed. */
  public PackedRows seal() {
    sealed = true;
    return new PackedRows(this, type);
  }

  @Override
  public void close() throws IOException {
    chunks.forEach(StoredChunk::free);
    widened.close();
    if (spill != null) {
      spill.close();
    }
  }

  long budget() {
    return budget;
  }

  /** How much of the budget is left. */
  long room() {
    return budget - residentBytes;
  }

  List<StoredChunk> chunks() {
    return chunks;
  }

  int @Nullable [] keptFeatures() {
    return keptFeatures;
  }

  void add(HeapBlock block) {
    checkNotSealed();
    columns = block.columns();
    if (block.rows() == 0) {
      return;
    }
    DeviceChunk.Shape shape = DeviceChunk.Shape.of(block, type, kernels.needsTiles());
    if (shape.bytes() <= room()) {
      StoredChunk chunk = allocate(shape);
      chunk.view(columns).fill(block);
      chunks.add(chunk);
      residentBytes += shape.bytes();
    } else {
      long start =
          spill()
              .append(
                  shape.bytes(),
                  memory -> new StoredChunk(shape, memory, 0).view(columns).fill(block));
      chunks.add(new StoredChunk(shape, null, start));
    }
  }

  /** {@code as} is the rows' own type, or float64. */
  DeviceChunk read(StoredChunk chunk, DataType as) {
    DeviceChunk.Shape shape = chunk.shape();
    DeviceTensor memory =
        chunk.memory() != null ? chunk.memory() : spill().read(chunk.start(), shape.bytes());
    Tensor reals = shape.realsIn(memory);
    if (as != type) {
      Tensor stored = reals;
      reals = widened.of(as, stored.count());
      kernels.toFloat64(stored, 0, reals);
    }
    return shape.view(memory, reals, columns);
  }

  private void checkNotSealed() {
    if (sealed) {
      throw new IllegalStateException("Cannot change rows that a fit may be reading");
    }
  }

  /** Adds the run's chunks as one, and empties the run. */
  private void join(List<StoredChunk> run) {
    if (run.size() > 1) {
      int rows = run.stream().mapToInt(StoredChunk::rows).sum();
      StoredChunk joined = allocate(new DeviceChunk.Shape(type, rows, (long) rows * columns, null));
      DeviceChunk to = joined.view(columns);
      long row = 0;
      for (StoredChunk chunk : run) {
        DeviceChunk from = chunk.view(columns);
        kernels.copy(from.values(), to.values().slice(row * columns, from.values().count()));
        kernels.copy(from.labels(), to.labels().slice(row, from.rows()));
        kernels.copy(from.weights(), to.weights().slice(row, from.rows()));
        row += from.rows();
        chunk.free();
      }
      chunks.add(joined);
    } else {
      chunks.addAll(run);
    }
    run.clear();
  }

  private void renumberColumns(int[] kept, int features) {
    int dropped = kept.length;
    int[] numbers = new int[features];
    Arrays.fill(numbers, dropped);
    for (int column = 0; column < kept.length; column++) {
      numbers[kept[column]] = column;
    }
    for (StoredChunk chunk : chunks) {
      SparseRows sparse = Objects.requireNonNull(chunk.view(columns).sparse());
      replace(sparse.indices(), feature -> numbers[feature]);
      SparseRows.Tiled tiled = sparse.tiled();
      if (tiled != null) {
        replace(
            tiled.usedColumns(), feature -> numbers[feature] == dropped ? -1 : numbers[feature]);
      }
    }
  }

  private StoredChunk allocate(DeviceChunk.Shape shape) {
    return new StoredChunk(shape, communicator.privateTensor(DataType.UINT8, shape.bytes()), 0);
  }

  private static void replace(Tensor integers, IntUnaryOperator change) {
    int[] values = new int[(int) integers.count()];
    integers.copyTo(values);
    Arrays.setAll(values, i -> change.applyAsInt(values[i]));
    integers.copyFrom(values);
  }

  private SpillFile spill() {
    if (spill == null) {
      spill = new SpillFile(communicator);
    }
    return spill;
  }
}
