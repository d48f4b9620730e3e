package io.gradring.ml.family.glm;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowSums;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.solver.Cholesky;

/**
 * AᵀWA over all ranks' rows, where a row of A is the features, a 1 and the response. That is all
 * that a least-squares problem needs of them.
 */
final class CrossProducts {
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final SparseProducts sparseProducts;
  private final RowSums rowSums;
  private final ScratchTensor scratch;
  private final int columns;
  private final int size;
  private final double[] centres;
  private final Tensor deviceCentres;

  /** This rank's part. Only the lower triangle is whole. */
  private final Tensor matrix;

  /** The packed matrix, the expected weight and the deviance, so that one call reduces all. */
  private final Tensor sums;

  /** This is a collective call. */
  CrossProducts(FitContext context) {
    this.communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.sparseProducts = new SparseProducts(communicator);
    this.rowSums = new RowSums(communicator);
    this.scratch = communicator.newScratch();
    this.columns = context.summary().columns();
    this.size = columns + 2;
    // Centred rows lose no digits to a large mean, but sparse ones would fill up.
    int[] sparse = {context.rows().hasSparse() ? 1 : 0};
    communicator.allReduce(sparse, Op.MAX);
    this.centres =
        sparse[0] == 1 ? new double[columns] : context.summary().featureMoments().means();
    this.deviceCentres = communicator.tensor(DataType.FLOAT64, columns);
    this.matrix = communicator.privateTensor(DataType.FLOAT64, (long) size * size);
    this.sums = communicator.tensor(DataType.FLOAT64, Cholesky.packedLength(size) + 2L);
    deviceCentres.copyFrom(centres);
  }

  /** What is taken from a feature before it is multiplied. */
  double centre(int column) {
    return centres[column];
  }

  void clear() {
    kernels.fill(matrix, 0);
    kernels.fill(sums.slice(sums.count() - 2, 2), 0);
  }

  Tensor deviance() {
    return sums.slice(sums.count() - 1, 1);
  }

  /** The sum of Fisher's working weights, in a pass that uses others. */
  Tensor expectedWeight() {
    return sums.slice(sums.count() - 2, 1);
  }

  void add(DeviceChunk chunk, WorkingRows.Working working) {
    SparseRows sparse = chunk.sparse();
    if (sparse == null) {
      addDense(chunk, working.weights(), working.responses());
    } else {
      addSparse(sparse, working.weights(), working.responses());
    }
  }

  /** Leaves the sums of all ranks on rank 0, by a collective on the stream. */
  void queueReduce() {
    Cholesky.pack(kernels, size, matrix, sums);
    communicator
        .scheduler()
        .onStream("The sum of the cross products", () -> communicator.reduce(sums, Op.SUM, 0));
  }

  /** The matrix, packed as {@link Cholesky} takes it, the expected weight and the deviance. */
  double[] read() {
    return Tensors.toDoubles(sums);
  }

  private void addDense(DeviceChunk chunk, Tensor weights, Tensor responses) {
    int rows = chunk.rows();
    Tensor design = scratch.of(DataType.FLOAT64, (long) rows * size);
    kernels.launch(
        new GlmKernels.WeightedDesign(
            rows, columns, chunk.values(), deviceCentres, weights, responses, design));
    kernels.multiply(GemmShape.of(size, size, rows).withTransposedA(), design, design, 1, matrix);
  }

  private void addSparse(SparseRows x, Tensor weights, Tensor responses) {
    // With two empty columns more, the rows' own product has the matrix's shape.
    rowSums.addGram(
        new SparseRows(size, x.starts(), x.indices(), x.values(), x.tiled()), weights, matrix);
    Tensor factors = scratch.of(DataType.FLOAT64, x.rows());
    kernels.fill(factors, 1);
    kernels.addDot(factors, weights, part(columns, columns, 1));
    sparseProducts.addTransposedProduct(x, 1, weights, part(columns, 0, columns));
    kernels.multiplyElements(weights, responses, factors);
    sparseProducts.addTransposedProduct(x, 1, factors, part(columns + 1, 0, columns));
    kernels.addDot(weights, responses, part(columns + 1, columns, 1));
    kernels.addDot(factors, responses, part(columns + 1, columns + 1, 1));
  }

  private Tensor part(int row, int firstColumn, int count) {
    return matrix.slice((long) row * size + firstColumn, count);
  }
}
