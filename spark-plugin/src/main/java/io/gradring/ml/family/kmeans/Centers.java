package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import java.util.List;
import org.apache.spark.ml.linalg.Vector;

/** Up to k centres, in the forms that the kernels read. Every rank has the same. */
final class Centers implements AutoCloseable {
  private final Kernels kernels;
  private final int columns;
  private final Tensor byRow;
  private final Tensor norms;
  private final Tensor normErrors;
  private final ScratchTensor byColumn;
  private boolean isTransposed;
  private int count;

  Centers(InternalCommunicator communicator, int k, int columns) {
    this.kernels = communicator.kernels();
    this.columns = columns;
    this.byRow = communicator.privateTensor(DataType.FLOAT64, (long) k * columns);
    this.norms = communicator.privateTensor(DataType.FLOAT64, k);
    this.normErrors = communicator.privateTensor(DataType.FLOAT64, k);
    this.byColumn = communicator.newScratch();
  }

  int count() {
    return count;
  }

  void set(List<Vector> centers) {
    double[] all = new double[centers.size() * columns];
    for (int j = 0; j < centers.size(); j++) {
      System.arraycopy(centers.get(j).toArray(), 0, all, j * columns, columns);
    }
    byRow.slice(0, all.length).copyFrom(all);
    refresh(centers.size());
  }

  /** Call it once so many centres have been written to {@link #storage}. */
  void refresh(int written) {
    count = written;
    kernels.launch(
        new CenterKernels.MeasureCenters(count, columns, byRow(), norms(), normErrors()));
    isTransposed = false;
  }

  /** Has room for k centres. */
  Tensor storage() {
    return byRow;
  }

  Tensor byRow() {
    return byRow.slice(0, (long) count * columns);
  }

  /** Only sparse rows need this. */
  Tensor byColumn() {
    Tensor transposed = byColumn.of(DataType.FLOAT64, (long) count * columns);
    if (!isTransposed) {
      kernels.launch(new CenterKernels.TransposeCenters(columns, count, byRow(), transposed));
      isTransposed = true;
    }
    return transposed;
  }

  /** The centres' squared lengths. */
  Tensor norms() {
    return norms.slice(0, count);
  }

  /** What each norm lost in rounding. */
  Tensor normErrors() {
    return normErrors.slice(0, count);
  }

  @Override
  public void close() {
    byRow.close();
    norms.close();
    normErrors.close();
    byColumn.close();
  }
}
