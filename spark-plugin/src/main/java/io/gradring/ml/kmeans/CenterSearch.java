package io.gradring.ml.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.sparse.RowBatch;
import java.util.ArrayList;
import java.util.Arrays;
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
 * from a matrix product. A batch that keeps them needs no product in the next pass: as in Elkan's
 * algorithm, each falls by as much as its centre moved.
 */
final class CenterSearch implements AutoCloseable {
  /** A product costs as much as measuring about this share of the distances. */
  private static final double MOST_OPEN = 0.25;

  /** For each row of a batch: its bounds, its centre, and its squared distance to that. */
  record Found(Tensor bounds, Tensor nearest, Tensor squares) {
    private static long bytes(int rows, int k) {
      return rows * ((k + 1L) * Double.BYTES + Integer.BYTES);
    }

    private static Found in(DeviceTensor memory, int rows, int k) {
      long bounds = (long) rows * k;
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

  /** Covers the relative error of a sum over the columns. */
  private final double rounding;

  /** By the batch's first row. */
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
    this.rounding = 2 * (points.columns + 16) * Math.ulp(1.0);
  }

  /** What {@code action} is given is valid for the work that it queues. */
  void forEach(BiConsumer<Points.Batch, Found> action) {
    points.forEach(batch -> action.accept(batch, search(batch)));
    trustsKept = false;
  }

  /** Says how far each centre has moved since the last pass. */
  void centersMoved(double[] distances) {
    if (kept.isEmpty()) {
      return;
    }
    int k = distances.length;
    Tensor memory = scratch.of(DataType.FLOAT64, k + 1L);
    Tensor total = memory.slice(k, 1);
    memory.copyFrom(
        Arrays.copyOf(
            Arrays.stream(distances).map(drift -> drift * (1 + rounding)).toArray(), k + 1));
    long rows = 0;
    for (Found last : kept.values()) {
      long count = last.squares().count();
      kernels.launch(
          new KMeansKernels.LoosenBounds(
              count, k, memory.slice(0, k), last.squares(), last.bounds(), total));
      rows += count;
    }
    double[] open = new double[1];
    total.copyTo(open);
    // A row's own centre is measured either way.
    trustsKept = open[0] <= (double) rows * (1 + MOST_OPEN * k);
  }

  @Override
  public void close() {
    scratch.close();
    keptMemory.forEach(Tensor::close);
  }

  private Found search(Points.Batch batch) {
    Found last = kept.get(batch.first());
    Found found = last == null ? allocate(batch) : last;
    if (last == null || !trustsKept) {
      bound(batch, found.bounds());
    }
    RowBatch rows = batch.rows();
    kernels.launch(
        new KMeansKernels.NearestCenters(
            batch.count(),
            points.columns,
            rows.starts(),
            rows.indices(),
            rows.values(),
            batch.norms(),
            points.unitFlag(),
            centers.count(),
            centers.byRow(),
            centers.norms(),
            centers.normErrors(),
            rounding,
            last != null && trustsKept ? 1 : 0,
            found.bounds(),
            found.nearest(),
            found.squares()));
    return found;
  }

  /** Bounds that are larger than their rows would take longer to keep up than to make anew. */
  private Found allocate(Points.Batch batch) {
    int k = centers.count();
    long bytes = Found.bytes(batch.count(), k);
    if (batch.rows().starts() != null || k > points.columns || !mayKeep.test(keptBytes + bytes)) {
      return Found.in(scratch.of(DataType.UINT8, bytes), batch.count(), k);
    }
    DeviceTensor memory = points.communicator.privateTensor(DataType.UINT8, bytes);
    keptMemory.add(memory);
    Found found = Found.in(memory, batch.count(), k);
    kept.put(batch.first(), found);
    keptBytes += bytes;
    return found;
  }

  private void bound(Points.Batch batch, Tensor bounds) {
    int k = centers.count();
    RowBatch rows = batch.rows();
    Tensor starts = rows.starts();
    if (starts == null) {
      kernels.multiply(
          GemmShape.of(batch.count(), k, points.columns).withTransposedB(),
          rows.values(),
          centers.byRow(),
          0,
          bounds);
    } else {
      kernels.launch(
          new KMeansKernels.SparseCenterProducts(
              batch.count(),
              starts,
              Objects.requireNonNull(rows.indices()),
              rows.values(),
              k,
              centers.byColumn(),
              bounds));
    }
    kernels.launch(
        new KMeansKernels.BoundDistances(
            batch.count(), batch.norms(), points.unitFlag(), k, centers.norms(), rounding, bounds));
  }
}
