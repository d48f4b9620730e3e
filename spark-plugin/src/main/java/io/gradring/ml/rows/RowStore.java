package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.rows.storage.OverflowStore;
import io.gradring.ml.rows.storage.RowBudget;
import io.gradring.ml.rows.storage.RowUsage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Owns the memory of a rank's rows: the backend's up to a budget, and past that an {@link
 * OverflowStore}. Rows are added and arranged, and then read only through {@link #seal}.
 */
public final class RowStore implements AutoCloseable {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final DataType type;
  private final RowBudget budget;
  private final ScratchTensor widened;
  private final ChunkMemory resident;
  private final List<StoredChunk> chunks = new ArrayList<>();

  private int columns;
  private int @Nullable [] keptFeatures;
  private @Nullable OverflowStore overflow;
  private boolean sealed;

  /** Takes over {@code budget}. */
  public RowStore(InternalCommunicator communicator, DataType type, RowBudget budget) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.type = type;
    this.budget = budget;
    this.widened = communicator.newScratch();
    this.resident = new ChunkMemory(communicator);
  }

  public DataType type() {
    return type;
  }

  /** What a dense row takes beside itself while it is read through {@link PackedRows#asFloat64}. */
  public long widenedBytesPerRow() {
    return type == DataType.FLOAT64 ? 0 : (columns + 2L) * Double.BYTES;
  }

  /**
   * Joins the resident dense chunks, so that a pass takes few launches. They grow as far as suits
   * the backend, given that a pass needs so many more bytes for each row.
   */
  public void joinDenseChunks(long workingBytesPerRow) {
    checkNotSealed();
    MemoryLimits limits = communicator.memoryLimits();
    if (limits.residentBatchBytes() <= limits.batchBytes()) {
      // Nothing to gain, and sums then round alike wherever the chunks are kept.
      return;
    }
    // A joined chunk is made before its parts are freed.
    long limit =
        Math.min(limits.residentBatchBytes(), Math.min(limits.freeBytes() / 4, budget.room()));
    long maxRows = limit / ((columns + 2L) * type.bytes() + workingBytesPerRow);
    List<StoredChunk> apart =
        chunks.stream().sorted(Comparator.comparingInt(StoredChunk::group)).toList();
    List<StoredChunk> run = new ArrayList<>();
    long rowsInRun = 0;
    chunks.clear();
    for (StoredChunk chunk : apart) {
      if (!chunk.isResident() || chunk.isSparse()) {
        chunks.add(chunk);
        continue;
      }
      if (rowsInRun + chunk.rows() > maxRows
          || (!run.isEmpty() && run.get(0).group() != chunk.group())) {
        join(run);
        rowsInRun = 0;
      }
      run.add(chunk);
      rowsInRun += chunk.rows();
    }
    join(run);
  }

  /**
   * If every rank's rows are sparse, keeps only the columns that vary: in wide data they are few.
   * One last column takes the others' entries, and transposed products may leave it out. This is a
   * collective call.
   */
  public void dropConstantColumns(ColumnMoments moments) {
    checkNotSealed();
    int[] possible = {chunks.stream().allMatch(StoredChunk::isSparse) ? 1 : 0};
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
    return new PackedRows(this, List.copyOf(chunks), type);
  }

  /** See {@link OverflowStore#afterLoading}. All ranks must have read their input. */
  public void afterLoading(long modelBytes) {
    if (overflow != null) {
      overflow.afterLoading(modelBytes);
    }
  }

  public RowUsage usage() {
    return new RowUsage(
        chunks.stream().mapToLong(chunk -> chunk.shape().bytes()).sum(),
        overflow == null ? 0 : overflow.spilledBytes());
  }

  @Override
  public void close() throws IOException {
    try (budget;
        OverflowStore closed = overflow) {
      chunks.forEach(StoredChunk::free);
      resident.close();
      widened.close();
    }
  }

  RowBudget budget() {
    return budget;
  }

  int @Nullable [] keptFeatures() {
    return keptFeatures;
  }

  public void add(HeapBlock block) {
    checkNotSealed();
    columns = block.columns();
    if (block.rows() == 0) {
      return;
    }
    DeviceChunk.Shape shape = DeviceChunk.Shape.of(block, type, kernels.needsTiles());
    if (budget.admit(shape.bytes())) {
      StoredChunk chunk = allocate(shape, block.group());
      chunk.view(columns).fill(block);
      chunks.add(chunk);

    } else {
      int index =
          overflow()
              .add(
                  shape.bytes(),
                  memory -> shape.view(memory, shape.realsIn(memory), columns).fill(block));
      chunks.add(new StoredChunk(shape, block.group(), null, index));
    }
  }

  /** {@code as} is the rows' own type, or float64. */
  DeviceChunk read(StoredChunk chunk, DataType as) {
    DeviceChunk.Shape shape = chunk.shape();
    DeviceTensor memory =
        chunk.memory() != null ? chunk.memory() : overflow().read(chunk.overflowIndex());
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
      DeviceChunk.Shape shape =
          run.stream().map(StoredChunk::shape).reduce(DeviceChunk.Shape::plus).orElseThrow();
      StoredChunk joined = allocate(shape, run.get(0).group());
      List<Tensor> to = joined.view(columns).parts();
      long[] filled = new long[to.size()];
      for (StoredChunk chunk : run) {
        List<Tensor> from = chunk.view(columns).parts();
        for (int part = 0; part < to.size(); part++) {
          long count = from.get(part).count();
          if (count > 0) {
            kernels.copy(from.get(part), to.get(part).slice(filled[part], count));
          }
          filled[part] += count;
        }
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
      if (chunk.isResident()) {
        renumber(chunk, numbers, dropped);
      } else {
        overflow()
            .update(chunk.overflowIndex(), memory -> renumber(chunk.in(memory), numbers, dropped));
      }
    }
  }

  private void renumber(StoredChunk chunk, int[] numbers, int dropped) {
    SparseRows sparse = Objects.requireNonNull(chunk.view(columns).sparse());
    replace(sparse.indices(), feature -> numbers[feature]);
    SparseRows.Tiled tiled = sparse.tiled();
    if (tiled != null) {
      replace(tiled.usedColumns(), feature -> numbers[feature] == dropped ? -1 : numbers[feature]);
    }
  }

  private StoredChunk allocate(DeviceChunk.Shape shape, int group) {
    return new StoredChunk(shape, group, resident.allocate(shape.bytes(), budget.room()), 0);
  }

  private static void replace(Tensor integers, IntUnaryOperator change) {
    int[] values = Tensors.toInts(integers);
    Arrays.setAll(values, i -> change.applyAsInt(values[i]));
    integers.copyFrom(values);
  }

  private OverflowStore overflow() {
    if (overflow == null) {
      overflow = new OverflowStore(communicator, budget);
    }
    return overflow;
  }
}
