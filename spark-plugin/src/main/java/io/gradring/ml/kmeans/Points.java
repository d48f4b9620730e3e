package io.gradring.ml.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.sparse.RowBatch;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/**
 * The rows that one rank clusters, in batches whose distances to all centres take little memory.
 */
final class Points implements AutoCloseable {
  /** Sums of such norms are still finite. */
  private static final double LARGEST_NORM = 1e290;

  private static final int LEAST_BATCH_ROWS = 16;

  /**
   * @param first the number of its first row among the rank's
   */
  record Batch(long first, RowBatch rows, Tensor norms) {
    int count() {
      return rows.rows();
    }

    /** Its part of a tensor that has an element for each of the rank's rows. */
    Tensor partOf(Tensor all) {
      return all.slice(first, count());
    }
  }

  final InternalCommunicator communicator;
  final int columns;

  /** Whether only a row's direction counts, as under the cosine distance. */
  final boolean unit;

  private final int[] chunkRows;
  private final IntFunction<RowBatch> chunks;
  private final int batchRows;
  private final Tensor norms;
  private long mostEntries;
  private double leastNorm = Double.POSITIVE_INFINITY;
  private double largestNorm;

  /** A chunk need only be valid until the next is asked for. */
  Points(
      InternalCommunicator communicator,
      int columns,
      boolean unit,
      int k,
      int[] chunkRows,
      IntFunction<RowBatch> chunks) {
    this.communicator = communicator;
    this.columns = columns;
    this.unit = unit;
    this.chunkRows = chunkRows;
    this.chunks = chunks;
    this.batchRows =
        (int)
            Math.max(LEAST_BATCH_ROWS, communicator.memoryLimits().batchBytes() / Double.BYTES / k);
    this.norms =
        communicator.privateTensor(DataType.FLOAT64, Arrays.stream(chunkRows).asLongStream().sum());
    forEach(this::measure);
  }

  long count() {
    return norms.count();
  }

  /** In one batch. */
  long mostEntries() {
    return mostEntries;
  }

  /** As the kernels take it. */
  long unitFlag() {
    return unit ? 1 : 0;
  }

  /** Why the rows' distances cannot be measured, or nothing. */
  String problem(String column) {
    if (largestNorm > LARGEST_NORM) {
      return "the column '"
          + column
          + "' holds a vector too long for its squared distances to be finite. Scale the features"
          + " down";
    }
    return unit && leastNorm == 0
        ? "the column '"
            + column
            + "' holds a vector of length 0, which has no cosine distance. Drop such rows, or set"
            + " distanceMeasure to euclidean"
        : "";
  }

  void forEach(Consumer<Batch> action) {
    long first = 0;
    for (int index = 0; index < chunkRows.length; first += chunkRows[index++]) {
      RowBatch chunk = chunks.apply(index);
      for (int row = 0; row < chunk.rows(); row += batchRows) {
        int count = Math.min(batchRows, chunk.rows() - row);
        communicator.health().check();
        action.accept(
            new Batch(first + row, chunk.slice(row, count), norms.slice(first + row, count)));
      }
    }
  }

  /** Copies rows to the heap. Their numbers must rise. */
  List<Point> read(long[] numbers) {
    List<Point> found = new ArrayList<>();
    long first = 0;
    for (int index = 0; index < chunkRows.length; first += chunkRows[index++]) {
      RowBatch chunk = null;
      while (found.size() < numbers.length && numbers[found.size()] < first + chunkRows[index]) {
        chunk = chunk == null ? chunks.apply(index) : chunk;
        found.add(Point.of(chunk.slice((int) (numbers[found.size()] - first), 1)));
      }
    }
    return found;
  }

  @Override
  public void close() {
    norms.close();
  }

  private void measure(Batch batch) {
    RowBatch rows = batch.rows();
    communicator
        .kernels()
        .launch(
            new KMeansKernels.SquaredNorms(
                batch.count(), columns, rows.starts(), rows.values(), batch.norms()));
    double[] measured = new double[batch.count()];
    batch.norms().copyTo(measured);
    for (double norm : measured) {
      leastNorm = Math.min(leastNorm, norm);
      largestNorm = Math.max(largestNorm, norm);
    }
    mostEntries = Math.max(mostEntries, rows.values().count());
  }
}
