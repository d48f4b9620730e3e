package io.gradring.ml.family.pca;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowBatch;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.run.task.FitContext;
import java.util.stream.IntStream;

/**
 * The sum over all rows of (x - means)(x - means)ᵀ, from one pass.
 *
 * <p>Dense rows are centred before they are multiplied, so large means cost no precision. The
 * matrix is symmetric, so a CPU makes it in strips of columns that end at the diagonal, with little
 * more than half the work. Those would leave most of a GPU idle, so it has one strip.
 */
final class ScatterMatrix {
  private static final int CPU_STRIP_WIDTH = 64;

  /** The rows in one product, at least. Runs of a power of two would share the cache's sets. */
  private static final int MIN_DEPTH = 248;

  /** Sparse rows stay sparse, and are centred afterwards, if that loses at most six digits. */
  private static final double MAX_DEVIATIONS = 1e3;

  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final PackedRows rows;
  private final ColumnMoments moments;
  private final int columns;
  private final int stripWidth;
  private final int depth;
  private final Tensor means;
  private final Tensor strips;

  /** Centred rows that wait for their product, each as a column. */
  private final Tensor waiting;

  private int waitingRows;

  ScatterMatrix(FitContext context) {
    this.communicator = context.communicator();
    this.kernels = communicator.kernels();
    this.rows = context.rows().asFloat64();
    this.moments = context.summary().featureMoments();
    this.columns = context.summary().columns();
    this.stripWidth = kernels.needsTiles() ? columns : CPU_STRIP_WIDTH;
    long batchRows = communicator.memoryLimits().batchBytes() / Double.BYTES / columns;
    this.depth = (int) Math.max(1, Math.min(rows.count(), Math.max(MIN_DEPTH, batchRows)));
    this.means = communicator.privateTensor(DataType.FLOAT64, columns);
    this.strips =
        communicator.tensor(
            DataType.FLOAT64,
            stripStart((columns - 1) / stripWidth * stripWidth) + (long) columns * stripWidth);
    this.waiting = communicator.privateTensor(DataType.FLOAT64, (long) columns * depth);
    means.copyFrom(moments.means());
  }

  /** Only rank 0 gets the matrix, and the others no rows. This is a collective call. */
  double[][] compute() {
    double[][] matrix = new double[communicator.rank() == 0 ? columns : 0][columns];
    boolean keepsSparse =
        IntStream.range(0, columns)
            .allMatch(
                j ->
                    isConstant(j)
                        || Math.abs(moments.means()[j])
                            <= MAX_DEVIATIONS * moments.deviation(j, false));
    try (SparseScatter sparse = new SparseScatter(communicator, moments.means())) {
      for (int index = 0; index < rows.chunks(); index++) {
        DeviceChunk chunk = rows.chunk(index);
        SparseRows entries = chunk.sparse();
        communicator.health().check();
        if (entries != null && keepsSparse) {
          sparse.add(entries, chunk.weights());
        } else {
          add(RowBatch.of(columns, chunk.weights(), chunk.values(), entries));
        }
      }
      multiplyWaiting();
      sparse.addTo(matrix);
    }
    communicator.reduce(strips, Op.SUM, 0);
    if (communicator.rank() == 0) {
      addStrips(matrix);
    }
    return matrix;
  }

  private void add(RowBatch chunk) {
    for (int row = 0; row < chunk.rows(); ) {
      RowBatch batch = chunk.slice(row, Math.min(chunk.rows() - row, depth - waitingRows));
      kernels.launch(
          new PcaKernels.CenterTransposed(
              batch.rows(),
              columns,
              batch.starts(),
              batch.indices(),
              batch.values(),
              means,
              depth,
              waitingRows,
              waiting));
      row += batch.rows();
      waitingRows += batch.rows();
      if (waitingRows == depth) {
        multiplyWaiting();
      }
    }
  }

  private void multiplyWaiting() {
    if (waitingRows == 0) {
      return;
    }
    communicator.health().check();
    for (int first = 0; first < columns; first += stripWidth) {
      int end = Math.min(columns, first + stripWidth);
      kernels.multiply(
          GemmShape.of(end, end - first, depth).withTransposedB(),
          waiting.slice(0, (long) end * depth),
          waiting.slice((long) first * depth, (long) (end - first) * depth),
          1,
          strip(first, end));
    }
    // The last product may have fewer rows.
    kernels.fill(waiting, 0);
    waitingRows = 0;
  }

  /** Also mirrors the upper triangle. A constant column gets exact zeros. */
  private void addStrips(double[][] matrix) {
    double[] sums = Tensors.toDoubles(strips);
    for (int first = 0; first < columns; first += stripWidth) {
      int end = Math.min(columns, first + stripWidth);
      int start = (int) stripStart(first);
      for (int i = 0; i < end; i++) {
        for (int j = Math.max(i, first); j < end; j++) {
          double sum = matrix[i][j] + sums[start + i * (end - first) + j - first];
          matrix[i][j] = isConstant(i) || isConstant(j) ? 0 : sum;
          matrix[j][i] = matrix[i][j];
        }
      }
    }
  }

  private boolean isConstant(int column) {
    return moments.variances()[column] == 0;
  }

  private Tensor strip(int first, int end) {
    return strips.slice(stripStart(first), (long) end * (end - first));
  }

  private long stripStart(int firstColumn) {
    return (long) firstColumn * (firstColumn + stripWidth) / 2;
  }
}
