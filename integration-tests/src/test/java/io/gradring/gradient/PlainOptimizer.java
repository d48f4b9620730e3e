package io.gradring.gradient;

/** SGD with momentum, or Adam as its paper gives it. */
final class PlainOptimizer {
  private static final double RATE = 0.05;

  private final boolean adam;
  private final double[] mean;
  private final double[] square;

  PlainOptimizer(boolean adam, int count) {
    this.adam = adam;
    this.mean = new double[count];
    this.square = new double[count];
  }

  /** Gradring's twin of this. */
  static Optimizer real(boolean adam) {
    return (adam ? Optimizer.adam(RATE) : Optimizer.sgd(RATE, 0.8))
        .withSchedule(step -> 1.0 / (double) (step + 1));
  }

  /** {@code applied} counts the earlier steps that were not skipped. */
  double[] update(double[] gradient, int step, int applied) {
    double[] update = new double[gradient.length];
    for (int i = 0; i < update.length; i++) {
      double g = gradient[i];
      mean[i] = adam ? 0.9 * mean[i] + 0.1 * g : 0.8 * mean[i] + g;
      square[i] = 0.999 * square[i] + 0.001 * g * g;
      double direction =
          adam
              ? mean[i]
                  / (1 - Math.pow(0.9, applied + 1))
                  / (Math.sqrt(square[i] / (1 - Math.pow(0.999, applied + 1))) + 1e-8)
              : mean[i];
      update[i] = -RATE / (step + 1) * direction;
    }
    return update;
  }
}
