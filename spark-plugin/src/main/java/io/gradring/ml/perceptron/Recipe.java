package io.gradring.ml.perceptron;

import io.gradring.Op;
import io.gradring.gradient.Compression;
import io.gradring.gradient.Optimizer;
import java.io.Serializable;
import java.util.List;

/**
 * What decides the trained model, beside the data.
 *
 * @param layers every width, from the input's to the number of classes
 * @param batchSize the examples in one step, over all workers
 * @param learningRate at the first step; it falls to zero along half a cosine
 */
public record Recipe(
    List<Integer> layers,
    int epochs,
    int batchSize,
    double learningRate,
    long seed,
    Solver solver,
    Op reduce,
    Compression compression)
    implements Serializable {
  private static final double MOMENTUM = 0.9;

  /** The mini-batch solvers. */
  public enum Solver {
    ADAM,

    SGD;

    /** The rate that suits features of about unit size. */
    public double usualRate() {
      return this == ADAM ? 0.008 : 0.5;
    }
  }

  /** Without momentum SGD's steps would be shorter, which its rate makes up for. */
  Optimizer optimizer(long steps) {
    double momentum = compression.isSparse() ? 0 : MOMENTUM;
    return (solver == Solver.ADAM
            ? Optimizer.adam(learningRate, momentum, 0.999, 1e-8)
            : Optimizer.sgd(learningRate * ((1 - momentum) / (1 - MOMENTUM)), momentum))
        .withSchedule(step -> (1 + StrictMath.cos(Math.PI * (double) step / (double) steps)) / 2);
  }

  public int[] widths() {
    return layers.stream().mapToInt(Integer::intValue).toArray();
  }
}
