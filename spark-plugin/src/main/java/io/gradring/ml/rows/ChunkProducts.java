package io.gradring.ml.rows;

import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;

/** Products with a chunk's rows X, dense or sparse. The other matrices are {@code width} wide. */
public final class ChunkProducts {
  private final Kernels kernels;
  private final SparseProducts sparseProducts;

  public ChunkProducts(InternalCommunicator communicator) {
    this.kernels = communicator.kernels();
    this.sparseProducts = new SparseProducts(communicator);
  }

  /** Z = X W. */
  public void multiply(DeviceChunk chunk, int width, Tensor w, Tensor z) {
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      kernels.multiply(
          GemmShape.of(chunk.rows(), width, (int) (w.count() / width)), chunk.values(), w, 0, z);
    } else {
      sparseProducts.product(sparse, width, w, z);
    }
  }

  /** Adds the transpose of X, times Z, to W. */
  public void addTransposed(DeviceChunk chunk, int width, Tensor z, Tensor w) {
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      kernels.multiply(
          GemmShape.of((int) (w.count() / width), width, chunk.rows()).withTransposedA(),
          chunk.values(),
          z,
          1,
          w);
    } else {
      sparseProducts.addTransposedProduct(sparse, width, z, w);
    }
  }
}
