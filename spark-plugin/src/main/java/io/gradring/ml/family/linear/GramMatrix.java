package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.sparse.RowSums;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.run.task.FitContext;
import org.jspecify.annotations.Nullable;

/** XᵀWX over all ranks' rows. It is made when first asked for, and serves every penalty. */
final class GramMatrix implements AutoCloseable {
  private final InternalCommunicator communicator;
  private final PackedRows rows;
  private final int columns;
  private @Nullable Tensor sums;

  GramMatrix(FitContext context) {
    this.communicator = context.communicator();
    this.rows = context.rows().asFloat64();
    this.columns = context.summary().columns();
  }

  /** Only rank 0 gets the sums of all. This is a collective call. */
  Tensor onRankZero() {
    if (sums == null) {
      sums = communicator.tensor(DataType.FLOAT64, (long) columns * columns);
      addProducts(sums);
      communicator.reduce(sums, Op.SUM, 0);
    }
    return sums;
  }

  @Override
  public void close() {
    if (sums != null) {
      sums.close();
    }
  }

  private void addProducts(Tensor gram) {
    Kernels kernels = communicator.kernels();
    try (RowSums rowSums = new RowSums(communicator);
        ScratchTensor spare = communicator.newScratch()) {
      for (int index = 0; index < rows.chunks(); index++) {
        DeviceChunk chunk = rows.chunk(index);
        SparseRows sparse = chunk.sparse();
        if (sparse != null) {
          rowSums.addGram(sparse, chunk.weights(), gram);
        } else {
          Tensor weighted = spare.of(DataType.FLOAT64, chunk.values().count());
          kernels.launch(
              new LinearKernels.ScaleRows(
                  chunk.rows(), columns, chunk.weights(), chunk.values(), weighted));
          kernels.multiply(
              GemmShape.of(columns, columns, chunk.rows()).withTransposedA(),
              chunk.values(),
              weighted,
              1,
              gram);
        }
      }
    }
  }
}
