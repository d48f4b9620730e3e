package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.sparse.RowBatch;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;

/** The weighted candidates of the k-means|| start. Every rank has the same. */
final class Candidates {
  private static final int MAX_ITERATIONS = 30;

  private final InternalCommunicator communicator;
  private final List<Vector> vectors;
  private final double[] weights;
  private final int columns;
  private final List<Tensor> uploaded = new ArrayList<>();

  Candidates(InternalCommunicator communicator, List<Vector> vectors, double[] weights) {
    this.communicator = communicator;
    this.vectors = vectors;
    this.weights = weights;
    this.columns = vectors.get(0).size();
  }

  /** Sets the centres by k-means++ and Lloyd's iterations. This is a collective call. */
  void cluster(int k, boolean unit, SplittableRandom random, Centers centers) {
    centers.set(plusPlus(k, random));
    int[] mine =
        IntStream.range(0, weights.length)
            .filter(i -> i % communicator.size() == communicator.rank())
            .toArray();
    List<RowBatch> chunks = mine.length == 0 ? List.of() : List.of(upload(mine));
    try (Points share =
            new Points(
                communicator,
                columns,
                unit,
                chunks.stream().mapToInt(RowBatch::rows).toArray(),
                chunks::get);
        Lloyd lloyd = new Lloyd(share, centers, bytes -> false)) {
      int iterations = 0;
      while (iterations < MAX_ITERATIONS && lloyd.step().farthestMove() > 0) {
        iterations++;
      }
    } finally {
      uploaded.forEach(Tensor::close);
    }
  }

  /** Stops short of k if the other candidates lie on those that it has. */
  private List<Vector> plusPlus(int k, SplittableRandom random) {
    List<Vector> chosen = new ArrayList<>();
    double[] chances = weights.clone();
    while (chosen.size() < k) {
      communicator.health().check();
      int next = pick(chances, random);
      if (next < 0) {
        break;
      }
      for (int i = 0; i < chances.length; i++) {
        double cost = weights[i] * Vectors.sqdist(vectors.get(i), vectors.get(next));
        chances[i] = chosen.isEmpty() ? cost : Math.min(chances[i], cost);
      }
      chosen.add(vectors.get(next));
    }
    return chosen;
  }

  /** Returns -1 if none has a chance. */
  private static int pick(double[] chances, SplittableRandom random) {
    double left = random.nextDouble() * Arrays.stream(chances).sum();
    int picked = -1;
    for (int i = 0; i < chances.length && left >= 0; i++) {
      picked = chances[i] > 0 ? i : picked;
      left -= chances[i];
    }
    return picked;
  }

  private RowBatch upload(int[] numbers) {
    List<Vector> rows = Arrays.stream(numbers).mapToObj(vectors::get).toList();
    Tensor ofRows = tensor(Arrays.stream(numbers).mapToDouble(i -> weights[i]));
    if (rows.stream().noneMatch(SparseVector.class::isInstance)) {
      return new RowBatch(
          columns,
          ofRows,
          tensor(rows.stream().flatMapToDouble(row -> Arrays.stream(row.toArray()))),
          null,
          null);
    }
    List<SparseVector> sparse = rows.stream().map(Vector::toSparse).toList();
    int[] starts = new int[rows.size() + 1];
    Arrays.setAll(starts, row -> row == 0 ? 0 : starts[row - 1] + sparse.get(row - 1).numActives());
    return new RowBatch(
        columns,
        ofRows,
        tensor(sparse.stream().flatMapToDouble(row -> Arrays.stream(row.values()))),
        tensor(Arrays.stream(starts)),
        tensor(sparse.stream().flatMapToInt(row -> Arrays.stream(row.indices()))));
  }

  private Tensor tensor(DoubleStream elements) {
    double[] values = elements.toArray();
    Tensor tensor = communicator.privateTensor(DataType.FLOAT64, values.length);
    uploaded.add(tensor);
    tensor.copyFrom(values);
    return tensor;
  }

  private Tensor tensor(IntStream elements) {
    int[] values = elements.toArray();
    Tensor tensor = communicator.privateTensor(DataType.INT32, values.length);
    uploaded.add(tensor);
    tensor.copyFrom(values);
    return tensor;
  }
}
