package io.gradring.ml.family.pca;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.run.task.FitContext;
import java.util.Arrays;

/**
 * Multiplies vectors by the {@link ScatterMatrix} without making it, in a pass over the rows. Where
 * constant columns were dropped, the vectors have the kept ones, and then a zero.
 */
final class ScatterProducts {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final PackedRows rows;
  private final SparseProducts sparse;
  private final ScratchTensor margins;
  private final ScratchTensor perVector;
  private final Tensor means;

  /** How many of the columns are features. */
  final int usedColumns;

  final int columns;

  ScatterProducts(FitContext context) {
    this.communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.rows = context.rows().asFloat64();
    this.sparse = new SparseProducts(communicator);
    this.margins = communicator.newScratch();
    this.perVector = communicator.newScratch();
    double[] all = context.summary().featureMoments().means();
    double[] used =
        rows.keptFeatures()
            .map(kept -> Arrays.stream(kept).mapToDouble(j -> all[j]).toArray())
            .orElse(all);
    this.usedColumns = used.length;
    this.columns = rows.keptFeatures().isPresent() ? used.length + 1 : used.length;
    this.means = communicator.privateTensor(DataType.FLOAT64, columns);
    means.slice(0, used.length).copyFrom(used);
  }

  /**
   * Each of the {@code width} vectors is a column. Only rank 0 gets the products. This is a
   * collective call.
   */
  void multiply(int width, Tensor vectors, Tensor products) {
    Tensor both = perVector.of(DataType.FLOAT64, 2L * width);
    Tensor shifts = both.slice(0, width);
    Tensor totals = both.slice(width, width);
    kernels.multiply(GemmShape.of(1, width, columns), means, vectors, 0, shifts);
    kernels.scale(-1, shifts);
    kernels.fill(totals, 0);
    kernels.fill(products, 0);
    for (int index = 0; index < rows.chunks(); index++) {
      communicator.health().check();
      DeviceChunk chunk = rows.chunk(index);
      SparseRows entries = chunk.sparse();
      int count = chunk.rows();
      Tensor ones = chunk.weights();
      Tensor z = margins.of(DataType.FLOAT64, (long) count * width);
      if (entries == null) {
        kernels.multiply(GemmShape.of(count, width, columns), chunk.values(), vectors, 0, z);
      } else {
        sparse.product(entries, width, vectors, z);
      }
      kernels.multiply(GemmShape.of(count, width, 1), ones, shifts, 1, z);
      kernels.multiply(GemmShape.of(1, width, count), ones, z, 1, totals);
      if (entries == null) {
        kernels.multiply(
            GemmShape.of(columns, width, count).withTransposedA(), chunk.values(), z, 1, products);
      } else {
        sparse.addTransposedProduct(entries, width, z, products);
      }
    }
    kernels.scale(-1, totals);
    kernels.multiply(GemmShape.of(columns, width, 1), means, totals, 1, products);
    if (usedColumns < columns) {
      kernels.fill(products.slice((long) usedColumns * width, width), 0);
    }
    communicator.reduce(products, Op.SUM, 0);
  }
}
