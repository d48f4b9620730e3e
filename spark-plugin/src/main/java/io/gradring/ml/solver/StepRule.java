package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.ml.solver.LineSearch.Trial;

/** How {@link QuasiNewton} moves along a direction: straight, or bent by a penalty or by bounds. */
public abstract class StepRule {
  /** What a rule adds to the solver's sums, beside the objective's value. */
  static final int VALUE = 0;

  static final int SLOPE = 1;
  static final int PREDICTED = 2;

  /** The squared norm of the steepest direction, which the solver adds itself. */
  static final int SQUARE = 3;

  static final int SUMS = 4;

  /** A move along a direction from one point to another, and the sums that it adds to. */
  record Step(Kernels kernels, Iterate from, Tensor direction, Iterate to, GlobalSums sums) {}

  final LineSearch lineSearch;

  private StepRule(LineSearch lineSearch) {
    this.lineSearch = lineSearch;
  }

  /** Plain L-BFGS. */
  public static StepRule straight(LineSearch lineSearch) {
    return new Straight(lineSearch);
  }

  /** OWL-QN. {@code l1} is a shard of each element's penalty. */
  public static StepRule withinOrthant(Tensor l1) {
    return new WithinOrthant(l1);
  }

  /** The bounds are shards, and may be infinite. */
  public static StepRule withinBounds(VectorShards shards, Tensor lower, Tensor upper) {
    return new WithinBounds(lower, upper, shards.shard());
  }

  Iterate newPoint(VectorShards shards) {
    return new Iterate(shards.shard(), shards.shard(), shards.shard());
  }

  /** Sets the position of {@code to}. */
  abstract void move(Step step, double length);

  /** Completes {@code to}, once it has its gradient. */
  abstract void measure(Step step);

  Trial trial(Trial start, double length, double[] sums) {
    return new Trial(length, sums[VALUE], sums[SLOPE], sums[PREDICTED]);
  }

  /** What the memory measures the last step's change of the gradient from. */
  Iterate baseline(Iterate from) {
    return from;
  }

  private static final class Straight extends StepRule {
    Straight(LineSearch lineSearch) {
      super(lineSearch);
    }

    @Override
    Iterate newPoint(VectorShards shards) {
      Tensor gradient = shards.shard();
      return new Iterate(shards.shard(), gradient, gradient);
    }

    @Override
    void move(Step step, double length) {
      step.kernels.addScaled(step.from.x(), length, step.direction, step.to.x());
    }

    @Override
    void measure(Step step) {
      step.kernels.addDot(step.to.gradient(), step.direction, step.sums.at(SLOPE));
    }

    @Override
    Trial trial(Trial start, double length, double[] sums) {
      return new Trial(length, sums[VALUE], sums[SLOPE], length * start.slope());
    }
  }

  private static final class WithinOrthant extends StepRule {
    private final Tensor l1;

    WithinOrthant(Tensor l1) {
      super(LineSearch.BACKTRACKING);
      this.l1 = l1;
    }

    @Override
    void move(Step step, double length) {
      step.kernels.launch(
          new OrthantKernels.OrthantStep(
              l1.count(),
              l1,
              step.from.x(),
              step.from.steepest(),
              step.direction,
              length,
              step.to.x(),
              step.sums.at(PREDICTED)));
    }

    @Override
    void measure(Step step) {
      step.kernels.launch(
          new OrthantKernels.Steepest(
              l1.count(),
              l1,
              step.to.x(),
              step.to.gradient(),
              step.to.steepest(),
              step.sums.at(VALUE)));
    }
  }

  /**
   * A step bends along the bounds that it meets, so it can reach many at once. The memory learns
   * nothing of elements that stay on a bound, so once those are found this is plain L-BFGS on the
   * others.
   */
  private static final class WithinBounds extends StepRule {
    private final Tensor lower;
    private final Tensor upper;
    private final Tensor baseline;

    WithinBounds(Tensor lower, Tensor upper, Tensor baseline) {
      // The path has a kink at each bound.
      super(LineSearch.WEAK_WOLFE);
      this.lower = lower;
      this.upper = upper;
      this.baseline = baseline;
    }

    @Override
    void move(Step step, double length) {
      step.kernels.launch(
          new BoundKernels.BoundedStep(
              lower.count(),
              lower,
              upper,
              step.from.x(),
              step.from.gradient(),
              step.direction,
              length,
              step.to.x(),
              step.sums.at(PREDICTED)));
    }

    @Override
    void measure(Step step) {
      step.kernels.launch(
          new BoundKernels.ProjectGradient(
              lower.count(),
              lower,
              upper,
              step.to.x(),
              step.to.gradient(),
              step.from.x(),
              step.from.gradient(),
              step.direction,
              step.to.steepest(),
              baseline,
              step.sums.at(SLOPE)));
    }

    @Override
    Iterate baseline(Iterate from) {
      return new Iterate(from.x(), baseline, from.steepest());
    }
  }
}
