package io.gradring.ml.family.pca;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowSums;
import io.gradring.ml.rows.sparse.SparseProducts;
import io.gradring.ml.rows.sparse.SparseRows;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The sparse rows' part of a {@link ScatterMatrix}. They are multiplied as they are, and the sum is
 * centred.
 */
final class SparseScatter implements AutoCloseable {
  private final InternalCommunicator communicator;
  private final SparseProducts products;
  private final RowSums rowSums;
  private final double[] means;
  private final int columns;

  /** XᵀX, and then the columns' sums. Dense input never needs it. */
  private @Nullable Tensor sums;

  private long rows;

  SparseScatter(InternalCommunicator communicator, double[] means) {
    this.communicator = communicator;
    this.products = new SparseProducts(communicator);
    this.rowSums = new RowSums(communicator);
    this.means = means;
    this.columns = means.length;
  }

  void add(SparseRows chunk, Tensor ones) {
    long square = (long) columns * columns;
    rowSums.addGram(chunk, ones, sums().slice(0, square));
    products.addTransposedProduct(chunk, 1, ones, sums().slice(square, columns));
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
    if (communicator.rank() != 0) {
      return;
    }
    double[] gram = Tensors.toDoubles(sums());
    double[] totals = Arrays.copyOfRange(gram, columns * columns, gram.length);
    for (int i = 0; i < columns; i++) {
      double centredTotal = totals[i] - (double) all[0] * means[i];
      for (int j = 0; j < columns; j++) {
        matrix[i][j] += gram[i * columns + j] - means[i] * totals[j] - centredTotal * means[j];
      }
    }
  }

  @Override
  public void close() {
    rowSums.close();
    if (sums != null) {
      sums.close();
    }
  }

  private Tensor sums() {
    if (sums == null) {
      sums = communicator.tensor(DataType.FLOAT64, (columns + 1L) * columns);
    }
    return sums;
  }
}
