package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.solver.LineSearch.Trial;
import java.util.Arrays;
import java.util.Optional;

/**
 * L-BFGS between a lower and an upper bound for each element. A step bends along the bounds that it
 * meets, so it can reach many at once. The memory learns nothing of elements that stay on a bound,
 * so once those are found this is plain L-BFGS on the others.
 */
public final class BoundedLbfgs {
  private static final int VALUE = 0;
  private static final int SLOPE = 1;
  private static final int PREDICTED = 2;
  private static final int PRODUCTS = 3;

  private final VectorShards shards;
  private final Kernels kernels;
  private final Objective objective;
  private final Tensor lower;
  private final Tensor upper;
  private final FitRecorder recorder;
  private final LbfgsMemory curvature;
  private final GlobalSums totals;
  private final Tensor direction;

  /** What the memory measures the change of the gradient from. */
  private final Tensor baseline;

  private Iterate here;
  private Iterate next;

  /** The points tried in this line search, and the sums of the last. */
  private int tries;

  private double[] sums = new double[0];

  /** The bounds are shards, and may be infinite. */
  public BoundedLbfgs(
      VectorShards shards, Objective objective, Tensor lower, Tensor upper, FitRecorder recorder) {
    this.shards = shards;
    this.kernels = shards.communicator().kernels();
    this.objective = objective;
    this.lower = lower;
    this.upper = upper;
    this.recorder = recorder;
    this.curvature = new LbfgsMemory(shards);
    this.totals = new GlobalSums(shards, PRODUCTS + LbfgsMemory.PRODUCTS);
    this.direction = shards.shard();
    this.baseline = shards.shard();
    this.here = new Iterate(shards.shard(), shards.shard(), shards.shard());
    this.next = new Iterate(shards.shard(), shards.shard(), shards.shard());
  }

  /** Moves the shard x to a minimum, from the nearest point within the bounds. */
  public void minimise(Tensor x) {
    SolverCheckpoint checkpoint = new SolverCheckpoint(shards, recorder);
    int iteration = checkpoint.resume(x, SolverCheckpoint.Known.AT_SAVED_POSITION, this::moveTo);
    double value = moveTo(x);
    curvature.restart(here);
    Convergence.requireFiniteStart(value, curvature.gradientNorm());
    if (iteration == 0) {
      recorder.record(0, value);
    }
    while (iteration < recorder.config().maxIterations()
        && !Convergence.isReached(recorder, value, curvature.gradientNorm())) {
      Optional<Trial> step = search(value);
      if (step.isPresent()) {
        advance();
        value = step.get().value();
        recorder.record(++iteration, value);
        checkpoint.saveIfDue(iteration, here.x());
      } else if (curvature.isEmpty()) {
        break;
      } else {
        curvature.restart(here);
      }
    }
    kernels.copy(here.x(), x);
  }

  /** Returns the objective there. */
  private double moveTo(Tensor x) {
    kernels.copy(x, here.x());
    evaluateAt(0);
    swap();
    return totals.take()[VALUE];
  }

  /** The path has a kink at each bound, so its slope may never be small. */
  private Optional<Trial> search(double value) {
    Trial start = new Trial(0, value, curvature.direct(direction), 0);
    double length = curvature.isEmpty() ? 1 / curvature.gradientNorm() : 1;
    tries = 0;
    return start.slope() < 0
        ? LineSearch.WEAK_WOLFE.search(this::tryStep, start, length)
        : Optional.empty();
  }

  /** A search mostly ends at its first point, so the memory's products go with that one's sums. */
  private Trial tryStep(double length) {
    evaluateAt(length);
    if (++tries == 1) {
      propose();
    }
    sums = totals.take();
    return new Trial(length, sums[VALUE], sums[SLOPE], sums[PREDICTED]);
  }

  private void evaluateAt(double length) {
    long n = direction.count();
    kernels.launch(
        new BoundKernels.BoundedStep(
            n,
            lower,
            upper,
            here.x(),
            here.gradient(),
            direction,
            length,
            next.x(),
            totals.at(PREDICTED)));
    objective.evaluate(next.x(), next.gradient(), totals.at(VALUE));
    recorder.countPass();
    kernels.launch(
        new BoundKernels.ProjectGradient(
            n,
            lower,
            upper,
            next.x(),
            next.gradient(),
            here.x(),
            here.gradient(),
            direction,
            next.steepest(),
            baseline,
            totals.at(SLOPE)));
  }

  /** Moves to the last point that was tried. */
  private void advance() {
    if (tries > 1) {
      propose();
      sums = totals.take();
    }
    curvature.accept(Arrays.copyOfRange(sums, PRODUCTS, sums.length));
    swap();
  }

  private void propose() {
    curvature.propose(
        new Iterate(here.x(), baseline, here.steepest()), next, totals.from(PRODUCTS));
  }

  private void swap() {
    Iterate left = here;
    here = next;
    next = left;
  }
}
