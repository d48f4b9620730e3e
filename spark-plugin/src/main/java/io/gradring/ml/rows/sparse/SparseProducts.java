package io.gradring.ml.rows.sparse;

import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.sparse.SparseKernels.AddCarries;
import io.gradring.ml.rows.sparse.SparseKernels.SparseProduct;
import io.gradring.ml.rows.sparse.SparseKernels.SparseTransposedProduct;
import io.gradring.ml.rows.sparse.SparseKernels.TiledProduct;
import org.jspecify.annotations.Nullable;

/**
 * Products of sparse rows, under the rules of {@link Kernels}. Every sum has a fixed order, so
 * results repeat bit for bit.
 */
public final class SparseProducts {
  private final Kernels kernels;
  private final ScratchTensor carries;

  /**
   * One order of a matrix's entries. Without {@code targets}, row r of a product is set in place.
   */
  private record Tiles(
      Tensor firstRows, Tensor starts, Tensor indices, Tensor values, @Nullable Tensor targets) {}

  public SparseProducts(InternalCommunicator communicator) {
    this.kernels = communicator.kernels();
    this.carries = communicator.newScratch();
  }

  /** Z = X W, where W and Z have {@code width} columns. */
  public void product(SparseRows x, int width, Tensor w, Tensor z) {
    checkShapes(x, width, w, z);
    SparseRows.Tiled tiled = x.tiled();
    if (tiled == null) {
      kernels.launch(new SparseProduct(x.rows(), x.starts(), x.indices(), x.values(), width, w, z));
    } else {
      multiply(new Tiles(tiled.rowTiles(), x.starts(), x.indices(), x.values(), null), width, w, z);
    }
  }

  /** W += Xᵀ Z. */
  public void addTransposedProduct(SparseRows x, int width, Tensor z, Tensor w) {
    checkShapes(x, width, w, z);
    SparseRows.Tiled tiled = x.tiled();
    if (tiled == null) {
      kernels.launch(
          new SparseTransposedProduct(x.rows(), x.starts(), x.indices(), x.values(), width, z, w));
    } else {
      Tiles columns =
          new Tiles(
              tiled.columnTiles(),
              tiled.columnStarts(),
              tiled.columnRows(),
              tiled.columnValues(),
              tiled.usedColumns());
      multiply(columns, width, z, w);
    }
  }

  private void multiply(Tiles x, int width, Tensor input, Tensor output) {
    long tiles = x.firstRows().count() - 1;
    Tensor sums = carries.of(output.type(), tiles * width);
    kernels.launch(
        new TiledProduct(
            tiles,
            x.firstRows(),
            x.starts(),
            x.targets(),
            width,
            sums,
            output,
            x.values().count(),
            x.indices(),
            x.values(),
            input));
    int warps = Math.min(width, Kernel.BLOCK_THREADS / Kernel.WARP_THREADS);
    kernels.launch(
        new AddCarries(tiles, x.firstRows(), x.starts(), x.targets(), width, sums, output, warps));
  }

  private static void checkShapes(SparseRows x, int width, Tensor w, Tensor z) {
    checkCount("w", w, (long) x.columns() * width);
    checkCount("z", z, (long) x.rows() * width);
  }

  static void checkCount(String name, Tensor tensor, long count) {
    if (tensor.count() != count) {
      throw new IllegalArgumentException(
          "Cannot run a sparse product: "
              + name
              + " is "
              + tensor
              + ", and must have "
              + count
              + " elements");
    }
  }
}
