package io.gradring.ml.rows.sparse;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import org.jspecify.annotations.Nullable;

/**
 * Sums groups of float64 rows: the rows of each cluster, or for a Gram matrix the rows that have an
 * entry in each column.
 *
 * <p>A GPU takes the rows group by group, and spreads a large group over many blocks. Every sum has
 * a fixed order, so results repeat bit for bit.
 */
public final class RowSums implements AutoCloseable {
  /** About as many blocks as the largest GPUs run at once. */
  private static final int MAX_TILES = 1024;

  private static final int MIN_TILE_LENGTH = 64;

  /** Very wide rows, or very many groups, get fewer tiles than would need more memory. */
  private static final long MAX_WORKING_BYTES = 256 << 20;

  /** Rows that have been grouped. It is valid until the next call of {@link #byKey}. */
  public static final class Grouping {
    private final Tensor keys;
    private final int count;
    private final @Nullable Members sorted;

    private Grouping(Tensor keys, int count, @Nullable Members sorted) {
      this.keys = keys;
      this.count = count;
      this.sorted = sorted;
    }
  }

  /**
   * The numbers of each group's rows.
   *
   * @param factors what each member is multiplied by
   * @param targets the row of the result that each group is added to, if not its own
   */
  private record Members(
      Tensor starts, Tensor rows, @Nullable Tensor factors, @Nullable Tensor targets) {}

  private record Addends(
      int columns,
      @Nullable Tensor starts,
      @Nullable Tensor indices,
      Tensor values,
      @Nullable Tensor weights) {}

  private final Kernels kernels;
  private final ScratchTensor sortMemory;
  private final ScratchTensor ownerMemory;
  private final ScratchTensor carryMemory;

  public RowSums(InternalCommunicator communicator) {
    this.kernels = communicator.kernels();
    this.sortMemory = communicator.newScratch();
    this.ownerMemory = communicator.newScratch();
    this.carryMemory = communicator.newScratch();
  }

  /** Each row has an int32 key below {@code count}. Nothing checks that. */
  public Grouping byKey(Tensor keys, int count) {
    return new Grouping(keys, count, kernels.needsTiles() ? sort(keys, count) : null);
  }

  /** Adds each row, times its weight, to its group's row of {@code sums}. */
  public void addRows(Grouping groups, RowBatch rows, Tensor sums) {
    SparseProducts.checkCount("weights", rows.weights(), groups.keys.count());
    add(
        groups,
        new Addends(rows.columns(), rows.starts(), rows.indices(), rows.values(), rows.weights()),
        sums);
  }

  /** Adds each row's one value to its group's element of {@code sums}. */
  public void addValues(Grouping groups, Tensor values, Tensor sums) {
    SparseProducts.checkCount("values", values, groups.keys.count());
    add(groups, new Addends(1, null, null, values, null), sums);
  }

  /** gram += Xᵀ diag(weights) X. No column may have been dropped. */
  public void addGram(SparseRows x, Tensor weights, Tensor gram) {
    SparseProducts.checkCount("weights", weights, x.rows());
    SparseProducts.checkCount("gram", gram, (long) x.columns() * x.columns());
    SparseRows.Tiled tiled = x.tiled();
    if (tiled == null) {
      kernels.launch(
          new GroupKernels.SparseGram(
              x.rows(), x.columns(), x.starts(), x.indices(), x.values(), weights, gram));
    } else {
      addInPieces(
          new Members(
              tiled.columnStarts(), tiled.columnRows(), tiled.columnValues(), tiled.usedColumns()),
          new Addends(x.columns(), x.starts(), x.indices(), x.values(), weights),
          gram);
    }
  }

  @Override
  public void close() {
    sortMemory.close();
    ownerMemory.close();
    carryMemory.close();
  }

  private void add(Grouping groups, Addends rows, Tensor sums) {
    SparseProducts.checkCount("sums", sums, (long) groups.count * rows.columns());
    if (groups.sorted != null) {
      addInPieces(groups.sorted, rows, sums);
      return;
    }
    kernels.launch(
        new GroupKernels.SumByKey(
            groups.keys.count(),
            rows.columns(),
            rows.starts(),
            rows.indices(),
            rows.values(),
            rows.weights(),
            groups.keys,
            groups.count,
            sums));
  }

  private Members sort(Tensor keys, int groups) {
    long rows = keys.count();
    long stripes = tiles(rows / Kernel.BLOCK_THREADS, (long) groups * Integer.BYTES);
    Tensor memory = sortMemory.of(DataType.INT32, 2 * rows + groups * stripes + groups + 1);
    Tensor members = memory.slice(0, rows);
    Tensor ranks = memory.slice(rows, rows);
    Tensor counts = memory.slice(2 * rows, groups * stripes);
    Tensor starts = memory.slice(2 * rows + counts.count(), groups + 1L);
    Tensor sizes = starts.slice(0, groups);
    kernels.launch(new GroupKernels.CountKeys(stripes, rows, keys, groups, counts, ranks));
    kernels.launch(new GroupKernels.ScanRows(groups, stripes, counts, sizes));
    kernels.launch(new GroupKernels.ScanRows(1, groups, sizes, starts.slice(groups, 1)));
    kernels.launch(
        new GroupKernels.PlaceByKey(rows, stripes, keys, groups, counts, ranks, starts, members));
    return new Members(starts, members, null, null);
  }

  private void addInPieces(Members members, Addends rows, Tensor sums) {
    long count = members.rows().count();
    if (count == 0) {
      return;
    }
    long groups = members.starts().count() - 1;
    long tiles = tiles(count / MIN_TILE_LENGTH, (long) rows.columns() * Double.BYTES);
    long tileLength = (count + tiles - 1) / tiles;
    long cuts = (count - 1) / tileLength;
    Tensor owners = ownerMemory.of(DataType.INT32, cuts);
    Tensor carries = carryMemory.of(DataType.FLOAT64, cuts * rows.columns());
    kernels.launch(
        new GroupKernels.SumPieces(
            cuts + groups,
            groups,
            members.starts(),
            members.targets(),
            tileLength,
            owners,
            carries,
            sums,
            members.rows(),
            members.factors(),
            rows.columns(),
            rows.starts(),
            rows.indices(),
            rows.values(),
            rows.weights()));
    kernels.launch(
        new GroupKernels.AddCarriedPieces(
            carries.count(),
            groups,
            members.starts(),
            members.targets(),
            tileLength,
            owners,
            carries,
            sums,
            rows.columns()));
  }

  private static long tiles(long wanted, long bytesEach) {
    return Math.max(1, Math.min(wanted, Math.min(MAX_TILES, MAX_WORKING_BYTES / bytesEach)));
  }
}
