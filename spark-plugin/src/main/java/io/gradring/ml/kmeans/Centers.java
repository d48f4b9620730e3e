package io.gradring.ml.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.ScratchTensor;
import java.util.List;
import org.apache.spark.ml.linalg.Vector;

/** Up to k centres, on the heap and in the forms that the kernels read. Every rank has the same. */
final class Centers implements AutoCloseable {
  private final int columns;
  private final Tensor byRow;
  private final Tensor norms;
  private final Tensor normErrors;
  private final ScratchTensor byColumn;
  private boolean isTransposed;
  private double[] values = new double[0];

  Centers(InternalCommunicator communicator, int k, int columns) {
    this.columns = columns;
    this.byRow = communicator.privateTensor(DataType.FLOAT64, (long) k * columns);
    this.norms = communicator.privateTensor(DataType.FLOAT64, k);
    this.normErrors = communicator.privateTensor(DataType.FLOAT64, k);
    this.byColumn = communicator.newScratch();
  }

  int count() {
    return values.length / columns;
  }

  /** One centre after another. Whoever changes them must pass them to {@link #set(double[])}. */
  double[] values() {
    return values;
  }

  void set(List<Vector> centers) {
    double[] all = new double[centers.size() * columns];
    for (int j = 0; j < centers.size(); j++) {
      System.arraycopy(centers.get(j).toArray(), 0, all, j * columns, columns);
    }
    set(all);
  }

  void set(double[] centers) {
    values = centers;
    double[] sums = new double[count()];
    double[] errors = new double[count()];
    for (int j = 0; j < sums.length; j++) {
      double sum = 0;
      double error = 0;
      for (int at = j * columns; at < (j + 1) * columns; at++) {
        double square = values[at] * values[at];
        double more = sum + square;
        error += (Math.max(sum, square) - more) + Math.min(sum, square);
        sum = more;
      }
      sums[j] = sum;
      errors[j] = error;
    }
    byRow().copyFrom(values);
    norms().copyFrom(sums);
    normErrors().copyFrom(errors);
    isTransposed = false;
  }

  /** Takes what was written to {@link #storage}. */
  void restore(int count) {
    double[] saved = new double[count * columns];
    byRow.slice(0, saved.length).copyTo(saved);
    set(saved);
  }

  /** Has room for k centres. */
  Tensor storage() {
    return byRow;
  }

  Tensor byRow() {
    return byRow.slice(0, values.length);
  }

  /** Only sparse rows need this. */
  Tensor byColumn() {
    Tensor transposed = byColumn.of(DataType.FLOAT64, values.length);
    if (!isTransposed) {
      int count = count();
      double[] copy = new double[values.length];
      for (int c = 0; c < columns; c++) {
        for (int j = 0; j < count; j++) {
          copy[c * count + j] = values[j * columns + c];
        }
      }
      transposed.copyFrom(copy);
      isTransposed = true;
    }
    return transposed;
  }

  /** Squared. */
  Tensor norms() {
    return norms.slice(0, count());
  }

  /** What each norm lost in rounding. */
  Tensor normErrors() {
    return normErrors.slice(0, count());
  }

  @Override
  public void close() {
    byRow.close();
    norms.close();
    normErrors.close();
    byColumn.close();
  }
}
