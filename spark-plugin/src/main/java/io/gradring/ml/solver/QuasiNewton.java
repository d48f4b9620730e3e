package io.gradring.ml.solver;

import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.solver.LineSearch.Trial;
import io.gradring.ml.solver.SolverCheckpoint.Known;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * L-BFGS, along the steps of a {@link StepRule}. It stops by the rules of the solvers that MLlib
 * uses. Call {@link #minimise}, or evaluate what it has {@link #wanted} in turn with other solvers.
 */
public final class QuasiNewton {
  /** The arguments for {@link Objective#evaluate}. */
  public record Evaluation(Tensor x, Tensor gradient, Tensor total) {}

  /** How many iterations' values must lie within the tolerance. */
  private static final int PATIENCE = 20;

  private static final double LEVEL_GRADIENT = 1e-8;

  private final Kernels kernels;
  private final Objective objective;
  private final StepRule rule;
  private final FitRecorder recorder;
  private final SolverCheckpoint checkpoint;
  private final LbfgsMemory curvature;
  private final GlobalSums totals;
  private final Tensor direction;
  private Iterate here;
  private Iterate next;
  private int iteration;
  private double value;

  /** The squared norm of the steepest direction here, which spares a restart a wait. */
  private double square;

  private boolean done;

  /** The line search, which is null while the first point is evaluated. */
  private LineSearch.@Nullable Try trying;

  private Trial start = new Trial(0, 0, 0, 0);
  private int tries;

  /** Whether the search has ended, and only the memory's products with its step are awaited. */
  private boolean awaitsProducts;

  public QuasiNewton(
      VectorShards shards, Objective objective, StepRule rule, FitRecorder recorder) {
    this.kernels = shards.communicator().kernels();
    this.objective = objective;
    this.rule = rule;
    this.recorder = recorder;
    this.checkpoint = new SolverCheckpoint(shards, recorder);
    this.curvature = new LbfgsMemory(shards);
    this.totals = new GlobalSums(shards, StepRule.SUMS + LbfgsMemory.PRODUCTS);
    this.direction = shards.shard();
    this.here = rule.newPoint(shards);
    this.next = rule.newPoint(shards);
  }

  /** Moves the shard x to a minimum. */
  public void minimise(Tensor x) {
    begin(x);
    while (!done) {
      objective.evaluate(next.x(), next.gradient(), totals.at(StepRule.VALUE));
      measure();
      boolean wantsSums = true;
      while (wantsSums) {
        wantsSums = decide(totals.take());
      }
    }
    kernels.copy(here.x(), x);
  }

  /** Begins at the shard x, or at a checkpoint, which lacks only the memory of the curvature. */
  public void begin(Tensor x) {
    iteration = checkpoint.resume(x, Known.AT_SAVED_POSITION, this::valueAt);
    placeAt(x);
  }

  public boolean isDone() {
    return done;
  }

  public Evaluation wanted() {
    return new Evaluation(next.x(), next.gradient(), totals.at(StepRule.VALUE));
  }

  /** This rank's shard of the best position so far. */
  public Tensor position() {
    return here.x();
  }

  /**
   * Makes each solver go on, once what it {@link #wanted} has been evaluated. The host waits once
   * for all, and again if any has ended a search of several points. This is a collective call.
   */
  public static void proceed(List<QuasiNewton> solvers, ScratchTensor scratch) {
    solvers.forEach(QuasiNewton::measure);
    List<QuasiNewton> waiting = solvers;
    while (!waiting.isEmpty()) {
      List<double[]> sums =
          GlobalSums.takeAll(waiting.stream().map(solver -> solver.totals).toList(), scratch);
      List<QuasiNewton> again = new ArrayList<>();
      for (int i = 0; i < waiting.size(); i++) {
        if (waiting.get(i).decide(sums.get(i))) {
          again.add(waiting.get(i));
        }
      }
      waiting = again;
    }
  }

  /** Queues the sums of the point that has been evaluated. */
  private void measure() {
    recorder.countPass();
    rule.measure(step());
    kernels.addDot(next.steepest(), next.steepest(), totals.at(StepRule.SQUARE));
    // A search mostly ends at its first point, so the memory's products go with that one's sums.
    if (trying != null && ++tries == 1) {
      propose();
    }
  }

  /** Returns whether it has queued more sums, which it needs before it can choose a point. */
  private boolean decide(double[] sums) {
    if (trying == null) {
      acceptFirstPoint(sums);
      return false;
    }
    if (!awaitsProducts) {
      LineSearch.Move move = trying.then().apply(rule.trial(start, trying.length(), sums));
      if (move != LineSearch.End.ACCEPT) {
        follow(move);
        return false;
      }
      value = sums[StepRule.VALUE];
      square = sums[StepRule.SQUARE];
      if (tries > 1) {
        propose();
        awaitsProducts = true;
        return true;
      }
    }
    awaitsProducts = false;
    advance(sums);
    search();
    return false;
  }

  private double valueAt(Tensor x) {
    placeAt(x);
    objective.evaluate(next.x(), next.gradient(), totals.at(StepRule.VALUE));
    rule.measure(step());
    return totals.take()[StepRule.VALUE];
  }

  /** A step of no length, so that the rule can bring x within its bounds. */
  private void placeAt(Tensor x) {
    kernels.copy(x, here.x());
    rule.move(step(), 0);
  }

  private void acceptFirstPoint(double[] sums) {
    value = sums[StepRule.VALUE];
    square = sums[StepRule.SQUARE];
    swap();
    curvature.restart(here, square);
    if (!Double.isFinite(value + curvature.gradientNorm())) {
      throw new ArithmeticException(
          "at the start the objective is %s, and its gradient's norm %s. Scale the features and labels down"
              .formatted(value, curvature.gradientNorm()));
    }
    if (iteration == 0) {
      recorder.record(0, value);
    }
    search();
  }

  private void search() {
    done = recorder.endsAfter(iteration) || hasConverged();
    if (!done) {
      start = new Trial(0, value, curvature.direct(direction), 0);
      tries = 0;
      double length = curvature.isEmpty() ? 1 / curvature.gradientNorm() : 1;
      follow(start.slope() < 0 ? rule.lineSearch.begin(start, length) : LineSearch.End.GIVE_UP);
    }
  }

  private void follow(LineSearch.Move move) {
    if (move instanceof LineSearch.Try wanted) {
      trying = wanted;
      rule.move(step(), wanted.length());
    } else if (curvature.isEmpty()) {
      done = true;
    } else {
      curvature.restart(here, square);
      search();
    }
  }

  private boolean hasConverged() {
    List<Double> history = recorder.history();
    double tolerance = recorder.config().tolerance();
    return curvature.gradientNorm() <= Math.max(tolerance * Math.abs(value), LEVEL_GRADIENT)
        || (history.size() > PATIENCE
            && Collections.max(history.subList(history.size() - PATIENCE, history.size())) - value
                <= tolerance * Math.abs(history.get(0)));
  }

  /** Moves to the last point that was tried. */
  private void advance(double[] sums) {
    curvature.accept(Arrays.copyOfRange(sums, StepRule.SUMS, sums.length));
    swap();
    recorder.record(++iteration, value);
    checkpoint.saveIfDue(iteration, here.x());
  }

  private StepRule.Step step() {
    return new StepRule.Step(kernels, here, direction, next, totals);
  }

  private void propose() {
    curvature.propose(rule.baseline(here), next, totals.from(StepRule.SUMS));
  }

  private void swap() {
    Iterate left = here;
    here = next;
    next = left;
  }
}
