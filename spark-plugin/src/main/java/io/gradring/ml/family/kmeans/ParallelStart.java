package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowSums;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.spark.ml.linalg.Vector;

/**
 * The k-means|| start of Bahmani and others. Each round draws 2k candidates, in proportion to their
 * weighted squared distances from the earlier ones. The candidates then stand for the rows that are
 * nearest to them, and are clustered themselves.
 */
final class ParallelStart implements AutoCloseable {
  private final Points points;
  private final Centers centers;
  private final int k;
  private final List<Vector> candidates = new ArrayList<>();

  /** Each row's nearest candidate, and its squared distance to that. */
  private final Tensor nearest;

  private final Tensor squares;

  ParallelStart(Points points, Centers centers, int k) {
    this.points = points;
    this.centers = centers;
    this.k = k;
    this.nearest = points.communicator.privateTensor(DataType.INT32, points.count());
    this.squares = points.communicator.privateTensor(DataType.FLOAT64, points.count());
    points.communicator.kernels().fill(squares, Double.POSITIVE_INFINITY);
  }

  /** Sets the centres. This is a collective call. */
  void run(RowSampler sampler, int rounds, SplittableRandom random) {
    List<Vector> drawn = sampler.drawByWeight(1);
    for (int round = 0; !drawn.isEmpty(); round++) {
      add(drawn);
      drawn = round < rounds ? sampler.drawByCost(2 * k, squares) : List.of();
    }
    if (candidates.size() <= k) {
      centers.set(candidates);
    } else {
      new Candidates(points.communicator, candidates, weights())
          .cluster(k, points.unit, random, centers);
    }
  }

  @Override
  public void close() {
    nearest.close();
    squares.close();
  }

  /** Only k at a time, since a centre is dense and a candidate may be sparse and wide. */
  private void add(List<Vector> drawn) {
    try (CenterSearch search = new CenterSearch(points, centers, bytes -> false)) {
      for (int first = 0; first < drawn.size(); first += k) {
        List<Vector> group = drawn.subList(first, Math.min(first + k, drawn.size()));
        centers.set(group);
        search.forEach(this::keepNearer);
        candidates.addAll(group);
      }
    }
  }

  private void keepNearer(Points.Chunk chunk, CenterSearch.Found found) {
    points
        .communicator
        .kernels()
        .launch(
            new StartKernels.KeepNearer(
                chunk.count(),
                candidates.size(),
                found.nearest(),
                found.squares(),
                chunk.partOf(nearest),
                chunk.partOf(squares)));
  }

  /** The weight of the rows that each candidate stands for. */
  private double[] weights() {
    try (RowSums groups = new RowSums(points.communicator);
        Tensor sums = points.communicator.tensor(DataType.FLOAT64, candidates.size())) {
      points.forEach(
          chunk ->
              groups.addValues(
                  groups.byKey(chunk.partOf(nearest), candidates.size()),
                  chunk.rows().weights(),
                  sums));
      points.communicator.allReduce(sums, Op.SUM);
      return Tensors.toDoubles(sums);
    }
  }
}
