package io.gradring.benchmarks.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.benchmarks.gpu.GeneratedRows.Block;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;

/**
 * Dense rows with the labels of a model with a canonical link. A fit has found the optimum if the
 * gradient there is about 0, which plain Java works out.
 *
 * @param mean gives a margin's expected label
 * @param regParams one strength of the L2 penalty for each model
 */
record LikelihoodProblem(
    GeneratedRows rows, DoubleUnaryOperator mean, List<Double> regParams, double maxGradient) {

  /** Overwrites the rows' labels. */
  static LikelihoodProblem poisson(GeneratedRows rows, double maxGradient) {
    SplittableRandom random = new SplittableRandom(2);
    return new LikelihoodProblem(rows, Math::exp, List.of(0.0), maxGradient)
        .labelled(random, mean -> arrivalsWithin(mean, random));
  }

  /** Overwrites the rows' labels. */
  static LikelihoodProblem logistic(
      GeneratedRows rows, List<Double> regParams, double maxGradient) {
    SplittableRandom random = new SplittableRandom(2);
    return new LikelihoodProblem(rows, LogisticProblem::sigmoid, regParams, maxGradient)
        .labelled(random, mean -> random.nextDouble() < mean ? 1 : 0);
  }

  /** The models follow one another, and each ends with its intercept. */
  void check(String who, double[] models) {
    int length = rows.columns() + 1;
    assertThat(models).as("the models of %s", who).hasSize(regParams.size() * length);
    double[] steepest =
        IntStream.range(0, regParams.size())
            .parallel()
            .mapToDouble(
                i ->
                    steepest(
                        Arrays.copyOfRange(models, i * length, (i + 1) * length), regParams.get(i)))
            .toArray();
    for (int i = 0; i < steepest.length; i++) {
      assertThat(steepest[i])
          .as("the gradient of %s with regParam %s", who, regParams.get(i))
          .isLessThanOrEqualTo(maxGradient);
    }
  }

  /** The largest element of the gradient, in size. */
  private double steepest(double[] model, double regParam) {
    int columns = rows.columns();
    double share = (double) rows.repeats() / (double) rows.count();
    double[] gradient = new double[columns + 1];
    Arrays.setAll(gradient, i -> i < columns ? regParam * model[i] : 0);
    for (Block block : rows.blocks()) {
      for (int row = 0; row < block.labels().length; row++) {
        double slope = share * (mean.applyAsDouble(block.margin(row, model)) - block.labels()[row]);
        for (int column = 0; column < columns; column++) {
          gradient[column] += slope * block.values()[row * columns + column];
        }
        gradient[columns] += slope;
      }
    }
    return Arrays.stream(gradient).map(Math::abs).max().orElseThrow();
  }

  private LikelihoodProblem labelled(SplittableRandom random, DoubleUnaryOperator drawLabel) {
    double[] model = GeneratedRows.draw(random, rows.columns() + 1, 1 / Math.sqrt(rows.columns()));
    for (Block block : rows.blocks()) {
      Arrays.setAll(
          block.labels(),
          row -> drawLabel.applyAsDouble(mean.applyAsDouble(block.margin(row, model))));
    }
    return this;
  }

  /** Draws from a Poisson distribution, as the arrivals of a process of rate 1. */
  private static int arrivalsWithin(double time, SplittableRandom random) {
    int arrivals = 0;
    for (double now = random.nextExponential(); now < time; now += random.nextExponential()) {
      arrivals++;
    }
    return arrivals;
  }
}
