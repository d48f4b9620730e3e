package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.solver.LineSearch.Trial;
import io.gradring.ml.solver.SolverCheckpoint.Known;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** L-BFGS, or with an L1 penalty OWL-QN. It stops by the rules of the solvers that MLlib uses. */
public final class QuasiNewton {
  /** How many iterations' values must lie within the tolerance. */
  private static final int PATIENCE = 20;

  private static final double LEVEL_GRADIENT = 1e-8;
  private static final int VALUE = 0;
  private static final int SLOPE = 1;
  private static final int PRODUCTS = 2;

  private final VectorShards shards;
  private final Kernels kernels;
  private final Objective objective;
  private final @Nullable Tensor l1;
  private final LineSearch lineSearch;
  private final FitRecorder recorder;
  private final LbfgsMemory curvature;
  private final GlobalSums totals;
  private final Tensor direction;
  private Iterate here;
  private Iterate next;

  /** The points tried in this line search, and the sums of the last. */
  private int tries;

  private double[] sums = new double[0];

  /** {@code l1} is a shard of each element's penalty, and replaces the {@code lineSearch}. */
  public QuasiNewton(
      VectorShards shards,
      Objective objective,
      @Nullable Tensor l1,
      LineSearch lineSearch,
      FitRecorder recorder) {
    this.shards = shards;
    this.kernels = shards.communicator().kernels();
    this.objective = objective;
    this.l1 = l1;
    this.lineSearch = l1 == null ? lineSearch : LineSearch.BACKTRACKING;
    this.recorder = recorder;
    this.curvature = new LbfgsMemory(shards);
    this.totals = new GlobalSums(shards, PRODUCTS + LbfgsMemory.PRODUCTS);
    this.direction = shards.shard();
    this.here = newPoint(shards, l1 != null);
    this.next = newPoint(shards, l1 != null);
  }

  /** Moves the shard x to a minimum. A resumed fit has lost only its memory of the curvature. */
  public void minimise(Tensor x) {
    SolverCheckpoint checkpoint = new SolverCheckpoint(shards, recorder);
    int iteration = checkpoint.resume(x, Known.AT_SAVED_POSITION, this::moveTo);
    double value = moveTo(x);
    curvature.restart(here);
    if (!Double.isFinite(value + curvature.gradientNorm())) {
      throw new ArithmeticException(
          "at the start the objective is %s, and its gradient's norm %s. Scale the features and labels down"
              .formatted(value, curvature.gradientNorm()));
    }
    if (iteration == 0) {
      recorder.record(0, value);
    }
    while (iteration < recorder.config().maxIterations() && !hasConverged(value)) {
      Trial start = new Trial(0, value, curvature.direct(direction), 0);
      double length = curvature.isEmpty() ? 1 / curvature.gradientNorm() : 1;
      tries = 0;
      Optional<Trial> step =
          start.slope() < 0
              ? lineSearch.search(at -> tryStep(start, at), start, length)
              : Optional.empty();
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
    evaluate(here);
    return totals.take()[VALUE];
  }

  private boolean hasConverged(double value) {
    List<Double> history = recorder.history();
    double tolerance = recorder.config().tolerance();
    return curvature.gradientNorm() <= Math.max(tolerance * Math.abs(value), LEVEL_GRADIENT)
        || (history.size() > PATIENCE
            && Collections.max(history.subList(history.size() - PATIENCE, history.size())) - value
                <= tolerance * Math.abs(history.get(0)));
  }

  private Trial tryStep(Trial start, double length) {
    if (l1 != null) {
      kernels.launch(
          new OrthantKernels.OrthantStep(
              l1.count(),
              l1,
              here.x(),
              here.steepest(),
              direction,
              length,
              next.x(),
              totals.at(SLOPE)));
      evaluate(next);
      sumTrial();
      return new Trial(length, sums[VALUE], Double.NaN, sums[SLOPE]);
    }
    kernels.addScaled(here.x(), length, direction, next.x());
    evaluate(next);
    kernels.addDot(next.gradient(), direction, totals.at(SLOPE));
    sumTrial();
    return new Trial(length, sums[VALUE], sums[SLOPE], length * start.slope());
  }

  /** A search mostly ends at its first point, so the memory's products go with that one's sums. */
  private void sumTrial() {
    if (++tries == 1) {
      curvature.propose(here, next, totals.from(PRODUCTS));
    }
    sums = totals.take();
  }

  /** Moves to the last point that was tried. */
  private void advance() {
    if (tries > 1) {
      curvature.propose(here, next, totals.from(PRODUCTS));
      sums = totals.take();
    }
    curvature.accept(Arrays.copyOfRange(sums, PRODUCTS, sums.length));
    Iterate left = here;
    here = next;
    next = left;
  }

  private void evaluate(Iterate point) {
    objective.evaluate(point.x(), point.gradient(), totals.at(VALUE));
    recorder.countPass();
    if (l1 != null) {
      kernels.launch(
          new OrthantKernels.Steepest(
              l1.count(), l1, point.x(), point.gradient(), point.steepest(), totals.at(VALUE)));
    }
  }

  private static Iterate newPoint(VectorShards shards, boolean penalised) {
    Tensor gradient = shards.shard();
    return new Iterate(shards.shard(), gradient, penalised ? shards.shard() : gradient);
  }
}
