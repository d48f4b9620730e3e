package io.gradring.ml.kmeans;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.sparse.RowBatch;
import java.util.Arrays;
import java.util.function.LongPredicate;

/** Lloyd's iteration: each centre moves to the weighted mean of the rows that are nearest to it. */
final class Lloyd implements AutoCloseable {
  /** A GPU sums stripes of a batch at once. Together their sums are smaller than the batch. */
  private static final int MOST_STRIPES = 1024;

  private static final int LEAST_STRIPE_ENTRIES = 1 << 14;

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

  /** Each cluster has a sum for each column, and then its weight. */
  private final int length;

  private final int stripes;

  /** The cost, and then each stripe's sums. */
  private final Tensor totals;

  /** See {@link CenterSearch} for {@code mayKeep}. */
  Lloyd(Points points, Centers centers, LongPredicate mayKeep) {
    this.points = points;
    this.centers = centers;
    this.communicator = points.communicator;
    this.kernels = communicator.kernels();
    this.search = new CenterSearch(points, centers, mayKeep);
    this.length = centers.count() * (points.columns + 1);
    this.stripes =
        (int)
            Math.max(
                1,
                Math.min(
                    MOST_STRIPES,
                    points.mostEntries() / Math.max(2L * length, LEAST_STRIPE_ENTRIES)));
    this.totals = communicator.tensor(DataType.FLOAT64, 1 + (long) stripes * length);
  }

  /** This is a collective call. */
  Step step() {
    kernels.fill(totals, 0);
    search.forEach(this::add);
    for (long stripe = 1; stripe < stripes; stripe++) {
      kernels.combine(1, totals.slice(1 + stripe * length, length), 1, totals.slice(1, length));
    }
    communicator.allReduce(totals.slice(0, 1L + length), Op.SUM);
    double[] cost = new double[1];
    totals.slice(0, 1).copyTo(cost);
    double[] moves = move();
    search.centersMoved(moves);
    double farthest = Arrays.stream(moves).max().orElseThrow();
    // Between unit vectors, the cosine distance is half the squared Euclidean one.
    return points.unit
        ? new Step(cost[0] / 2, farthest * farthest / 2)
        : new Step(cost[0], farthest);
  }

  @Override
  public void close() {
    search.close();
    totals.close();
  }

  private void add(Points.Batch batch, CenterSearch.Found found) {
    RowBatch rows = batch.rows();
    kernels.addDot(rows.weights(), found.squares(), totals.slice(0, 1));
    kernels.launch(
        new KMeansKernels.SumClusters(
            stripes,
            batch.count(),
            points.columns,
            rows.starts(),
            rows.indices(),
            rows.values(),
            batch.norms(),
            points.unitFlag(),
            rows.weights(),
            found.nearest(),
            centers.count(),
            totals.slice(1, totals.count() - 1)));
  }

  /**
   * Returns how far each centre went. One with no rows, or whose rows' directions cancel, stays.
   */
  private double[] move() {
    int columns = points.columns;
    double[] sums = new double[length];
    totals.slice(1, length).copyTo(sums);
    double[] values = centers.values();
    double[] moves = new double[centers.count()];
    for (int j = 0; j < moves.length; j++) {
      int first = j * (columns + 1);
      double weight = sums[first + columns];
      double norm = 0;
      for (int at = first; weight > 0 && at < first + columns; at++) {
        sums[at] /= weight;
        norm += sums[at] * sums[at];
      }
      double scale = points.unit ? 1 / Math.sqrt(norm) : 1;
      if (weight == 0 || Double.isInfinite(scale)) {
        continue;
      }
      double square = 0;
      for (int c = 0; c < columns; c++) {
        double now = sums[first + c] * scale;
        double apart = now - values[j * columns + c];
        square += apart * apart;
        values[j * columns + c] = now;
      }
      moves[j] = Math.sqrt(square);
    }
    centers.set(values);
    return moves;
  }
}
