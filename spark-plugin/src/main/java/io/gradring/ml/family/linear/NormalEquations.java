package io.gradring.ml.family.linear;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.solver.Cholesky;
import io.gradring.ml.solver.GlobalSums;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Least squares by Cholesky's factors, which rank 0 makes on its host. Products of uncentred rows
 * lose digits where a mean is large, so the factors only steer Newton's steps, and the true
 * gradient says when to stop.
 */
final class NormalEquations {
  private static final int MAX_STEPS = 6;
  private static final double SOLVED = 1e-9;

  private final LinearProblem problem;
  private final GramMatrix products;
  private final InternalCommunicator communicator;
  private final StandardizedSpace space;
  private final int columns;
  private final double weight;

  NormalEquations(LinearProblem problem, GramMatrix products) {
    this.products = products;
    this.problem = problem;
    this.communicator = problem.context.communicator();
    this.space = problem.space;
    this.columns = space.columns();
    this.weight = problem.context.summary().weight();
  }

  /** Empty, on every rank, if the equations are singular or too nearly so. */
  Optional<LeastSquaresSolution> solve(LinearModel start) {
    Cholesky factors = factorise().orElse(null);
    int[] factored = {factors != null ? 1 : 0};
    communicator.broadcast(factored, 0);
    if (factored[0] == 0) {
      return Optional.empty();
    }
    double[] x = space.toSolver(start);
    Tensor gradient = problem.shards.shard();
    GlobalSums unread = new GlobalSums(problem.shards, 1);
    for (int steps = 0; steps < MAX_STEPS; steps++) {
      try (Tensor shard = problem.shards.shard(i -> x[i])) {
        problem.objective.evaluate(shard, gradient, unread.at(0));
      }
      double[] step = problem.shards.gather(gradient);
      if (factors != null) {
        // The centred intercept, which may follow the columns, has a curvature of 1.
        factors.divide(step);
      }
      communicator.broadcast(step, 0);
      Arrays.setAll(x, i -> x[i] - step[i]);
      if (largest(step) <= SOLVED * Math.max(1, largest(x))) {
        return Optional.of(
            new LeastSquaresSolution(
                space.toModel(x), factors == null ? new double[0] : inverseDiagonal(factors)));
      }
    }
    return Optional.empty();
  }

  /** Only rank 0 gets the factors. */
  private Optional<Cholesky> factorise() {
    Tensor gram = products.onRankZero();
    if (communicator.rank() != 0) {
      return Optional.empty();
    }
    double[] packed = new double[Cholesky.packedLength(columns)];
    try (Tensor triangle = communicator.privateTensor(DataType.FLOAT64, packed.length)) {
      Cholesky.pack(communicator.kernels(), columns, gram, triangle);
      triangle.copyTo(packed);
    }
    for (int j = 0; j < columns; j++) {
      for (int i = 0; i <= j; i++) {
        double covariance =
            packed[Cholesky.at(i, j)] / weight - space.centres[i] * space.centres[j];
        packed[Cholesky.at(i, j)] = covariance * inverseDeviation(i) * inverseDeviation(j);
      }
      packed[Cholesky.at(j, j)] += problem.penalty.l2(space.deviations[j]);
    }
    return Cholesky.of(columns, packed);
  }

  /** The diagonal of the inverse of XᵀWX. With an intercept, X ends with a column of ones. */
  private double[] inverseDiagonal(Cholesky factors) {
    double[] diagonal = new double[columns + (space.intercept ? 1 : 0)];

    if (space.intercept) {
      double[] solved = new double[columns];
      Arrays.setAll(solved, j -> space.centres[j] * inverseDeviation(j));
      factors.divide(solved);
      double spread =
          IntStream.range(0, columns)
              .mapToDouble(j -> solved[j] * space.centres[j] * inverseDeviation(j))
              .sum();
      diagonal[columns] = (1 + spread) / weight;
    }
    double[] standardised = factors.inverseDiagonal();
    for (int j = 0; j < columns; j++) {
      diagonal[j] = standardised[j] / (weight * space.deviations[j] * space.deviations[j]);
    }
    return diagonal;
  }

  private double inverseDeviation(int column) {
    return space.scale(column) / space.labelScale;
  }

  private static double largest(double[] values) {
    return Arrays.stream(values).map(Math::abs).max().orElseThrow();
  }
}
