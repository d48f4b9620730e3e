package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.sparse.RowBatch;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.LongPredicate;

/**
 * Finds each row's nearest centre.
 *
 * <p>A distance is always measured from the differences of the coordinates, so large means cost no
 * precision. Lower bounds spare most of those measurements, and never change the result. They come
 * from a matrix product. A chunk that keeps them needs no product in the next pass: as in Elkan's
 * algorithm, each falls by as much as its centre moved.
 */
final class CenterSearch implements AutoCloseable {
  /** A product costs as much as measuring about this share of the distances. */
  private static final double MAX_OPEN = 0.25;

  private static final int MIN_BATCH_ROWS = 16;

  /**
   * For each row of a chunk: its centre, and its squared distance to that.
   *
   * @param bounds k for each row of the chunk if it keeps them, and else of one batch at a time
   */
  record Found(Tensor bounds, Tensor nearest, Tensor squares) {
    private static long bytes(int rows, long bounds) {
      return (bounds + rows) * Double.BYTES + (long) rows * Integer.BYTES;
    }

    private static Found in(DeviceTensor memory, int rows, long bounds) {
      Tensor reals = memory.as(DataType.FLOAT64, bounds + rows);
      DeviceTensor rest = memory.slice(reals.count() * Double.BYTES, (long) rows * Integer.BYTES);
      return new Found(
          reals.slice(0, bounds), rest.as(DataType.INT32, rows), reals.slice(bounds, rows));
    }
  }

  private final Points points;
  private final Centers centers;
  private final Kernels kernels;
  private final LongPredicate mayKeep;
  private final ScratchTensor scratch;
  private final long batchBytes;

  /** Covers the relative error of a sum over the columns. */
  private final double rounding;

  /** What was found for each chunk, by its first row. */
  private final Map<Long, Found> kept = new LinkedHashMap<>();

  private final List<Tensor> keptMemory = new ArrayList<>();
  private long keptBytes;
  private boolean trustsKept;

  /** {@code mayKeep} says whether there is room for so many bytes of bounds, in all. */
  CenterSearch(Points points, Centers centers, LongPredicate mayKeep) {
    this.points = points;
    this.centers = centers;
    this.kernels = points.communicator.kernels();
    this.mayKeep = mayKeep;
    this.scratch = points.communicator.newScratch();
    // A GPU idles at the end of each launch, so it takes longer batches where it has the room.
    MemoryLimits limits = points.communicator.memoryLimits();
    long affordable = Math.min(limits.residentBatchBytes() / 2, limits.freeBytes() / 16);
    this.batchBytes = Math.max(limits.batchBytes(), affordable);
    this.rounding = 2 * (points.columns + 16) * Math.ulp(1.0);
  }

  /** What {@code action} is given is valid for the work that it queues. */
  void forEach(BiConsumer<Points.Chunk, Found> action) {
    points.forEach(chunk -> action.accept(chunk, search(chunk)));
    trustsKept = false;
  }

  /**
   * Takes in how far each centre has moved since the last pass. Adds to {@code open} how many of
   * the kept bounds no longer rule their centre out.
   */
  void loosenBounds(Tensor moves, Tensor open) {
    for (Found last : kept.values()) {
      kernels.launch(
          new KMeansKernels.LoosenBounds(
              last.squares().count(),
              centers.count(),
              moves,
              rounding,
              last.squares(),
              last.bounds(),
              open));
    }
  }

  /** Call it after {@link #loosenBounds}, with its count. */
  void reuseBoundsIfFewAreOpen(double open) {
    long rows = kept.values().stream().mapToLong(last -> last.squares().count()).sum();
    // A row's own centre is measured either way.
    trustsKept = open <= (double) rows * (1 + MAX_OPEN * centers.count());
  }

  @Override
  public void close() {
    scratch.close();
    keptMemory.forEach(Tensor::close);
  }

  private Found search(Points.Chunk chunk) {
    int k = centers.count();
    Found last = kept.get(chunk.first());
    Found found = last == null ? allocate(chunk) : last;
    boolean reusesBounds = last != null && trustsKept;
    boolean keeps = kept.containsKey(chunk.first());
    int batchRows = (int) (found.bounds().count() / k);
    for (int first = 0; first < chunk.count(); first += batchRows) {
      int count = Math.min(batchRows, chunk.count() - first);
      RowBatch rows = chunk.rows().slice(first, count);
      Tensor bounds = found.bounds().slice(0, (long) count * k);
      points.communicator.health().check();
      if (!reusesBounds) {
        multiply(rows, bounds);
      }
      kernels.launch(
          new KMeansKernels.NearestCenters(
              count,
              points.columns,
              rows.starts(),
              rows.indices(),
              rows.values(),
              chunk.norms().slice(first, count),
              points.unitFlag(),
              k,
              centers.byRow(),
              centers.norms(),
              centers.normErrors(),
              rounding,
              reusesBounds ? 1 : 0,
              keeps ? 1 : 0,
              bounds,
              found.nearest().slice(first, count),
              found.squares().slice(first, count)));
    }
    return found;
  }

  /** Bounds that are larger than their rows would take longer to keep up than to make anew. */
  private Found allocate(Points.Chunk chunk) {
    int k = centers.count();
    int rows = chunk.count();
    long bytes = Found.bytes(rows, (long) rows * k);
    if (chunk.rows().starts() != null || k > points.columns || !mayKeep.test(keptBytes + bytes)) {
      // The batches are equal, since a short last one would leave most of a GPU idle.
      long batches = (rows - 1) / Math.max(MIN_BATCH_ROWS, batchBytes / Double.BYTES / k) + 1;
      long bounds = k * ((rows - 1) / batches + 1);
      return Found.in(scratch.of(DataType.UINT8, Found.bytes(rows, bounds)), rows, bounds);
    }
    DeviceTensor memory = points.communicator.privateTensor(DataType.UINT8, bytes);
    keptMemory.add(memory);
    Found found = Found.in(memory, rows, (long) rows * k);
    kept.put(chunk.first(), found);
    keptBytes += bytes;
    return found;
  }

  private void multiply(RowBatch rows, Tensor products) {
    Tensor starts = rows.starts();
    if (starts == null) {
      kernels.multiply(
          GemmShape.of(rows.rows(), centers.count(), points.columns).withTransposedB(),
          rows.values(),
          centers.byRow(),
          0,
          products);
    } else {
      kernels.launch(
          new KMeansKernels.SparseCenterProducts(
              rows.rows(),
              starts,
              Objects.requireNonNull(rows.indices()),
              rows.values(),
              centers.count(),
              centers.byColumn(),
              products));
    }
  }
}
