package io.gradring.core;

import static io.gradring.DataType.INT32;

import io.gradring.Communicator;
import io.gradring.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * Products of sparse rows, under the rules of {@link Kernels}. Every sum has a fixed order, so
 * results repeat bit for bit.
 */
public final class SparseKernels {
  private final Tensors tensors;
  private final Spare carries;

  /**
   * One order of a matrix's entries. Without {@code targets}, row r of a product is set in place.
   */
  private record Tiles(
      Tensor firstRows, Tensor starts, Tensor indices, Tensor values, @Nullable Tensor targets) {}

  public SparseKernels(Communicator communicator) {
    this.tensors = Internals.tensors(communicator);
    this.carries = new Spare(communicator);
  }

  /** Z = X W, where W and Z have {@code width} columns. */
  public void product(SparseRows x, int width, Tensor w, Tensor z) {
    long inputs = (long) x.columns() * width;
    long outputs = (long) x.rows() * width;
    SparseRows.Tiled tiled = x.tiled();
    if (tiled == null) {
      byRow(Kernel.SPARSE_PRODUCT, x).word(width).tensor(w, inputs).tensor(z, outputs).run();
    } else {
      Tiles rows = new Tiles(tiled.rowTiles(), x.starts(), x.indices(), x.values(), null);
      multiply(rows, width, w, inputs, z, outputs);
    }
  }

  /** W += Xᵀ Z. */
  public void addTransposedProduct(SparseRows x, int width, Tensor z, Tensor w) {
    long inputs = (long) x.rows() * width;
    long outputs = (long) x.columns() * width;
    SparseRows.Tiled tiled = x.tiled();
    if (tiled == null) {
      byRow(Kernel.SPARSE_TRANSPOSED_PRODUCT, x)
          .word(width)
          .tensor(z, inputs)
          .tensor(w, outputs)
          .run();
    } else {
      Tiles columns =
          new Tiles(
              tiled.columnTiles(),
              tiled.columnStarts(),
              tiled.columnRows(),
              tiled.columnValues(),
              tiled.usedColumns());
      multiply(columns, width, z, inputs, w, outputs);
    }
  }

  /** gram += Xᵀ diag(weights) X. No column may have been dropped. */
  public void addGram(SparseRows x, Tensor weights, Tensor gram) {
    SparseRows.Tiled tiled = x.tiled();
    Launch launch =
        tiled == null
            ? new Launch(tensors, Kernel.SPARSE_GRAM, gram).word(x.rows())
            : new Launch(tensors, Kernel.GRAM_BY_COLUMN, gram)
                .word(tiled.usedColumns().count())
                .tensor(tiled.columnStarts(), INT32, tiled.usedColumns().count() + 1)
                .tensor(tiled.columnRows(), INT32, x.values().count())
                .tensor(tiled.columnValues(), x.values().count())
                .tensor(tiled.usedColumns(), INT32, tiled.usedColumns().count());
    withEntries(launch, x)
        .word(x.columns())
        .tensor(weights, x.rows())
        .tensor(gram, (long) x.columns() * x.columns())
        .run();
  }

  private void multiply(
      Tiles x, int width, Tensor input, long inputs, Tensor output, long outputs) {
    long entries = x.values().count();
    Tensor sums = carries.of(output.type(), (x.firstRows().count() - 1) * width);
    byTile(Kernel.TILED_PRODUCT, x, width, sums)
        .tensor(output, outputs)
        .word(entries)
        .tensor(x.indices(), INT32, entries)
        .tensor(x.values(), entries)
        .tensor(input, inputs)
        .run();
    byTile(Kernel.ADD_CARRIES, x, width, sums).tensor(output, outputs).run();
  }

  private Launch byTile(Kernel kernel, Tiles x, int width, Tensor sums) {
    Tensor targets = x.targets();
    Launch launch =
        new Launch(tensors, kernel, x.values())
            .word(x.firstRows().count() - 1)
            .tensor(x.firstRows(), INT32, SparseArrays.tiles((int) x.values().count()) + 1L)
            .tensor(x.starts(), INT32, x.starts().count());
    return (targets == null
            ? launch.word(0)
            : launch.tensor(targets, INT32, x.starts().count() - 1))
        .word(width)
        .tensor(sums, sums.count());
  }

  private Launch byRow(Kernel kernel, SparseRows x) {
    return withEntries(new Launch(tensors, kernel, x.values()).word(x.rows()), x);
  }

  private static Launch withEntries(Launch launch, SparseRows x) {
    return launch
        .tensor(x.starts(), INT32, x.rows() + 1L)
        .tensor(x.indices(), INT32, x.values().count())
        .tensor(x.values(), x.values().count());
  }
}
