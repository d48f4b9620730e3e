package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GeneratedRows.BLOCK_ENTRIES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.DataType;
import io.gradring.benchmarks.gpu.GeneratedRows.Block;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleUnaryOperator;

/** Rows, a model, and what a pass over them must give, worked out in plain Java. */
final class LogisticProblem {
  final GeneratedRows rows;

  /** Its last element is the intercept. */
  final double[] model;

  private double loss;
  private double slope;

  /** Gives the rows labels that mostly agree with the model. */
  private LogisticProblem(GeneratedRows rows, SplittableRandom random) {
    this.rows = rows;
    this.model = GeneratedRows.draw(random, rows.columns() + 1, 1);
    double share = (double) rows.repeats() / (double) rows.count();
    for (Block block : rows.blocks()) {
      for (int row = 0; row < block.labels().length; row++) {
        double margin = block.margin(row, model);
        double label = random.nextDouble() < sigmoid(4 * margin) ? 1 : 0;
        block.labels()[row] = label;
        loss += share * (Math.log1p(Math.exp(margin)) - label * margin);
        slope += share * (sigmoid(margin) - label) * margin;
      }
    }
  }

  static LogisticProblem dense(int columns, long entries) {
    SplittableRandom random = new SplittableRandom(1);
    int count = (int) (Math.min(entries / 2, BLOCK_ENTRIES) / columns);
    double[] values = GeneratedRows.draw(random, count * columns, 1 / Math.sqrt(columns));
    List<Block> blocks = List.of(Block.dense(new double[count], values));
    return new LogisticProblem(
        new GeneratedRows(columns, blocks, (int) (entries / values.length)), random);
  }

  /**
   * Each row draws so many columns, and keeps the distinct ones.
   *
   * @param quantile turns a uniform number from 0 to 1 into a column
   */
  static LogisticProblem sparse(
      int columns, long allDraws, int draws, DoubleUnaryOperator quantile) {
    SplittableRandom random = new SplittableRandom(1);
    int count = (int) (Math.min(allDraws / 2, BLOCK_ENTRIES) / draws);
    List<Block> blocks = new ArrayList<>();
    while (blocks.size() < allDraws / count / draws) {
      int[] starts = new int[count + 1];
      int[] indices = new int[count * draws];
      int[] drawn = new int[draws];
      int entries = 0;
      for (int row = 0; row < count; row++) {
        Arrays.setAll(drawn, i -> (int) quantile.applyAsDouble(random.nextDouble()));
        Arrays.sort(drawn);
        for (int i = 0; i < draws; i++) {
          if (i == 0 || drawn[i] != drawn[i - 1]) {
            indices[entries++] = drawn[i];
          }
        }
        starts[row + 1] = entries;
      }
      double[] values = GeneratedRows.draw(random, entries, 1 / Math.sqrt(draws));
      blocks.add(new Block(new double[count], values, starts, Arrays.copyOf(indices, entries)));
    }
    return new LogisticProblem(new GeneratedRows(columns, blocks, 1), random);
  }

  /** A slope is the dot product of the gradient and the model. */
  void check(String who, DataType type, double itsLoss, double itsSlope) {
    double percent = 100 * (type == DataType.FLOAT64 ? 1e-9 : 1e-3);
    assertThat(itsLoss).as("%s's loss in %s", who, type).isCloseTo(loss, withinPercentage(percent));
    assertThat(itsSlope)
        .as("%s's gradient in %s", who, type)
        .isCloseTo(slope, withinPercentage(percent));
  }

  static double sigmoid(double margin) {
    return 1 / (1 + Math.exp(-margin));
  }
}
