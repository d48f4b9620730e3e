package io.gradring.ml.pca;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.sparse.SparseProducts;
import io.gradring.ml.sparse.SparseRows;
import org.jspecify.annotations.Nullable;

/**
 * The sparse rows' part of a {@link ScatterMatrix}. They are multiplied as they are, and the sum is
 * centred.
 */
final class SparseScatter implements AutoCloseable {
  private final InternalCommunicator communicator;
  private final SparseProducts products;
  private final double[] means;
  private final int columns;

  /** XᵀX, and then the columns' sums. Dense input never needs it. */
  private @Nullable Tensor sums;

  private long rows;

  SparseScatter(InternalCommunicator communicator, double[] means) {
    this.communicator = communicator;
    this.products = new SparseProducts(communicator);
    this.means = means;
    this.columns = means.length;
  }

  void add(SparseRows chunk, Tensor ones) {
    products.addGram(chunk, ones, sums().slice(0, (long) columns * columns));
    products.addTransposedProduct(chunk, 1, ones, row(columns));
    rows += chunk.rows();
  }

  /** Adds all ranks' part to rank 0's matrix. This is a collective call. */
  void addTo(double[][] matrix) {
    long[] all = {rows};
    communicator.allReduce(all, Op.SUM);
    if (all[0] == 0) {
      return;
    }
    communicator.reduce(sums(), Op.SUM, 0);
    double[] totals = new double[columns];
    double[] gram = new double[columns];
    row(columns).copyTo(totals);
    for (int i = 0; i < matrix.length; i++) {
      row(i).copyTo(gram);
      double centredTotal = totals[i] - (double) all[0] * means[i];
      for (int j = 0; j < columns; j++) {
        matrix[i][j] += gram[j] - means[i] * totals[j] - centredTotal * means[j];
      }
    }
  }

  @Override
  public void close() {
    if (sums != null) {
      sums.close();
    }
  }

  private Tensor row(int index) {
    return sums().slice((long) index * columns, columns);
  }

  private Tensor sums() {
    if (sums == null) {
      sums = communicator.tensor(DataType.FLOAT64, (columns + 1L) * columns);
    }
    return sums;
  }
}
