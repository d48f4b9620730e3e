package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowBatch;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** The rows that one rank clusters, with their squared norms. */
final class Points implements AutoCloseable {
  /** Sums of such norms are still finite. */
  private static final double LARGEST_NORM = 1e290;

  /** The heap takes a number for each row in pieces of so many. */
  static final int ROWS_ON_HEAP = 1 << 18;

  /**
   * @param first the number of its first row among the rank's
   */
  record Chunk(long first, RowBatch rows, Tensor norms) {
    int count() {
      return rows.rows();
    }

    /** This chunk's part of a tensor that has an element for each of the rank's rows. */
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
  private final Tensor norms;
  private double minNorm = Double.POSITIVE_INFINITY;
  private double largestNorm;

  /** A chunk need only be valid until the next is asked for. */
  Points(
      InternalCommunicator communicator,
      int columns,
      boolean unit,
      int[] chunkRows,
      IntFunction<RowBatch> chunks) {
    this.communicator = communicator;
    this.columns = columns;
    this.unit = unit;
    this.chunkRows = chunkRows;
    this.chunks = chunks;
    this.norms =
        communicator.privateTensor(DataType.FLOAT64, Arrays.stream(chunkRows).asLongStream().sum());
    forEach(this::measure);
    findExtremeNorms();
  }

  long count() {
    return norms.count();
  }

  /** Whether the distance is the cosine's, as the kernels take it. */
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
    return unit && minNorm == 0
        ? "the column '"
            + column
            + "' holds a vector of length 0, which has no cosine distance. Drop such rows, or set"
            + " distanceMeasure to euclidean"
        : "";
  }

  void forEach(Consumer<Chunk> action) {
    long first = 0;
    for (int index = 0; index < chunkRows.length; first += chunkRows[index++]) {
      communicator.health().check();
      action.accept(new Chunk(first, chunks.apply(index), norms.slice(first, chunkRows[index])));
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

  private void measure(Chunk chunk) {
    RowBatch rows = chunk.rows();
    communicator
        .kernels()
        .launch(
            new KMeansKernels.SquaredNorms(
                chunk.count(), columns, rows.starts(), rows.values(), chunk.norms()));
  }

  private void findExtremeNorms() {
    for (long first = 0; first < count(); first += ROWS_ON_HEAP) {
      Tensor piece = norms.slice(first, Math.min(ROWS_ON_HEAP, count() - first));
      for (double norm : Tensors.toDoubles(piece)) {
        minNorm = Math.min(minNorm, norm);
        largestNorm = Math.max(largestNorm, norm);
      }
    }
  }
}
