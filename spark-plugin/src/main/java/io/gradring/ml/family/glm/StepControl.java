package io.gradring.ml.family.glm;

import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.SolverConfig;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Decides, after each pass, at which model the next one is made.
 *
 * <p>It takes MLlib's steps, of Fisher's scoring, while they promise to converge. After that it
 * goes back to the best model so far, takes Newton's steps, and halves those that raise the
 * penalised deviance. A model is its coefficients and then its intercept.
 */
final class StepControl {
  /** From this iteration on, steps must shrink at a rate that converges within MLlib's default. */
  private static final int PATIENCE = 10;

  private static final int USUAL_ITERATIONS = 25;
  private static final int MAX_HALVINGS = 40;

  /** A rise in the deviance by this share of it is only rounding. */
  private static final double ROUNDING = 1e-9;

  /** What weighs the rows of a pass. */
  enum Information {
    EXPECTED,
    OBSERVED
  }

  enum Outcome {
    /** The pass was an iteration, and the model is its step. */
    STEP,
    /** The same, and the model is the fit's. */
    LAST_STEP,
    /** The pass was no iteration. */
    RETRY,
    /** The model is the fit's. */
    END
  }

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Next(Outcome outcome, double[] model, Information information) {}

  private enum Phase {
    FISHER,
    /** Tries the model with no features, which may be better than any so far. */
    RESTART,
    NEWTON,
    /** Makes the last pass with Fisher's weights, which the standard errors are of. */
    ERRORS
  }

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Accepted(double[] model, double deviance, double weight) {}

  private final GlmTask task;
  private final SolverConfig config;
  private final double[] nullModel;
  private Phase phase = Phase.FISHER;
  private @Nullable Accepted accepted;
  private double lastChange = Double.POSITIVE_INFINITY;
  private int halvings;

  StepControl(GlmTask task, SolverConfig config, double[] nullModel) {
    this.task = task;
    this.config = config;
    this.nullModel = nullModel;
  }

  /** {@code problem} is that of a pass at {@code model}, which would be that iteration. */
  Next after(int iteration, double[] model, WeightedLeastSquares problem) throws BadInputException {
    boolean improves = improves(model, problem);
    if (improves) {
      accepted = new Accepted(model, problem.deviance(), problem.expectedWeight());
      halvings = 0;
    } else if (phase != Phase.FISHER) {
      return retreat(iteration, model);
    } else if (problem.isUndefined()) {
      return restart();
    }
    double[] step = problem.solve(task.regParam(), WeightedLeastSquares.Penalised.RAW_COEFFICIENTS);
    double change = distance(step, model);
    boolean isLast = change < config.tolerance() || iteration >= config.maxIterations();
    if (phase == Phase.ERRORS) {
      return new Next(Outcome.END, model, Information.EXPECTED);
    } else if (phase != Phase.FISHER) {
      return enter(isLast ? Phase.ERRORS : Phase.NEWTON, Outcome.STEP, step);
    }
    // Early steps may overshoot, and still converge.
    boolean isJudged = isLast || iteration >= PATIENCE;
    if (isJudged && (!improves || (!isLast && isTooSlow(iteration, change)))) {
      return restart();
    }
    lastChange = change;
    return new Next(isLast ? Outcome.LAST_STEP : Outcome.STEP, step, Information.EXPECTED);
  }

  private Next restart() {
    return enter(Phase.RESTART, Outcome.RETRY, nullModel);
  }

  private boolean improves(double[] model, WeightedLeastSquares problem) {
    if (problem.isUndefined() || !Double.isFinite(problem.deviance())) {
      return false;
    }
    Accepted best = accepted;
    if (best == null || Arrays.equals(model, best.model())) {
      return true;
    }
    double before = best.deviance() + penalty(best.model(), best.weight());
    return problem.deviance() + penalty(model, best.weight())
        <= before + ROUNDING * Math.abs(before);
  }

  private Next retreat(int iteration, double[] model) throws BadInputException {
    Accepted best = accepted;
    if (best == null || Arrays.equals(model, best.model())) {
      throw new BadInputException(
          "in iteration %d the model left the range of its link. Set another link, or raise regParam"
              .formatted(iteration));
    } else if (phase == Phase.RESTART) {
      return enter(Phase.NEWTON, Outcome.RETRY, best.model());
    } else if (++halvings > MAX_HALVINGS || distance(model, best.model()) < config.tolerance()) {
      return enter(Phase.ERRORS, Outcome.RETRY, best.model());
    }
    double[] halfway = new double[model.length];
    Arrays.setAll(halfway, j -> (model[j] + best.model()[j]) / 2);
    return enter(phase, Outcome.RETRY, halfway);
  }

  private Next enter(Phase next, Outcome outcome, double[] model) {
    phase = next;
    return new Next(
        outcome, model, next == Phase.ERRORS ? Information.EXPECTED : Information.OBSERVED);
  }

  /** Under a canonical link the steps are Newton's already. */
  private boolean isTooSlow(int iteration, double change) {
    int left = Math.max(config.maxIterations(), USUAL_ITERATIONS) - iteration;
    return !task.kind().isCanonical()
        && change * Math.pow(change / lastChange, left) > config.tolerance();
  }

  private double penalty(double[] model, double weight) {
    double squares = Arrays.stream(model, 0, model.length - 1).map(value -> value * value).sum();
    return task.regParam() * weight * squares;
  }

  private static double distance(double[] one, double[] other) {
    return IntStream.range(0, one.length)
        .mapToDouble(j -> Math.abs(one[j] - other[j]))
        .max()
        .orElseThrow();
  }
}
