package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowBatch;
import io.gradring.ml.rows.sparse.RowSums;
import java.util.Arrays;
import java.util.function.LongPredicate;

/**
 * Lloyd's iteration: each centre moves to the weighted mean of the rows that are nearest to it. A
 * step is queued whole, and the host waits once, for its {@link Step}.
 */
final class Lloyd implements AutoCloseable {
  /**
   * Both are in the chosen distance.
   *
   * @param cost of the centres before they moved
   */
  record Step(double cost, double farthestMove) {}

  private final Points points;
  private final Centers centers;
  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final CenterSearch search;
  private final RowSums rowSums;
  private final ScratchTensor unitWeights;
  private final int k;

  /**
   * The next five tensors, end to end. So the host reads the first three in one copy, and the ranks
   * sum the last three in one call.
   */
  private final Tensor totals;

  private final Tensor moves;
  private final Tensor openBounds;
  private final Tensor cost;
  private final Tensor weights;
  private final Tensor sums;

  /** See {@link CenterSearch} for {@code mayKeep}. */
  Lloyd(Points points, Centers centers, LongPredicate mayKeep) {
    this.points = points;
    this.centers = centers;
    this.communicator = points.communicator;
    this.kernels = communicator.kernels();
    this.search = new CenterSearch(points, centers, mayKeep);
    this.rowSums = new RowSums(communicator);
    this.unitWeights = communicator.newScratch();
    this.k = centers.count();
    this.totals = communicator.tensor(DataType.FLOAT64, 2 + k * (points.columns + 2L));
    this.moves = totals.slice(0, k);
    this.openBounds = totals.slice(k, 1);
    this.cost = totals.slice(k + 1L, 1);
    this.weights = totals.slice(k + 2L, k);
    this.sums = totals.slice(2L * k + 2, (long) k * points.columns);
  }

  /** This is a collective call. */
  Step step() {
    kernels.fill(totals, 0);
    search.forEach(this::add);
    communicator.allReduceOnStream(totals.slice(k + 1L, 1 + k + sums.count()), Op.SUM);
    kernels.launch(
        new CenterKernels.MoveCenters(
            k, points.columns, sums, weights, points.unitFlag(), centers.byRow(), moves));
    centers.refresh(k);
    search.loosenBounds(moves, openBounds);
    double[] read = Tensors.toDoubles(totals.slice(0, k + 2L));
    search.reuseBoundsIfFewAreOpen(read[k]);
    double farthest = Arrays.stream(read, 0, k).max().orElseThrow();
    // Between unit vectors, the cosine distance is half the squared Euclidean one.
    return points.unit
        ? new Step(read[k + 1] / 2, farthest * farthest / 2)
        : new Step(read[k + 1], farthest);
  }

  @Override
  public void close() {
    search.close();
    rowSums.close();
    unitWeights.close();
    totals.close();
  }

  private void add(Points.Chunk chunk, CenterSearch.Found found) {
    RowBatch rows = chunk.rows();
    RowSums.Grouping clusters = rowSums.byKey(found.nearest(), k);
    kernels.addDot(rows.weights(), found.squares(), cost);
    rowSums.addValues(clusters, rows.weights(), weights);
    if (points.unit) {
      Tensor factors = unitWeights.of(DataType.FLOAT64, chunk.count());
      kernels.launch(
          new KMeansKernels.DivideByLengths(chunk.count(), rows.weights(), chunk.norms(), factors));
      rows = rows.withWeights(factors);
    }
    rowSums.addRows(clusters, rows, sums);
  }
}
