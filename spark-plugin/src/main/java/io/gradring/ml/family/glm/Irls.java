package io.gradring.ml.family.glm;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.family.glm.StepControl.Information;
import io.gradring.ml.family.glm.StepControl.Outcome;
import io.gradring.ml.family.glm.WeightedLeastSquares.Penalised;
import io.gradring.ml.family.linear.LinearModel;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.SolverConfig;
import java.util.Arrays;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/**
 * Iteratively reweighted least squares, with MLlib's start and test of convergence. A pass over the
 * rows ends with one reduction to rank 0, and one broadcast of what its {@link StepControl} chose.
 * Rank 0 waits once, for the sums, and the others once, for the solution.
 */
final class Irls {
  private static final int USUAL_INTERVAL = 10;

  private final GlmTask task;
  private final InternalCommunicator communicator;
  private final FitRecorder recorder;
  private final DataSummary summary;
  private final PackedRows rows;
  private final int columns;

  /** A typical response. Taking it from each keeps the digits of their variance. */
  private final double shift;

  private final WorkingRows working;
  private final CrossProducts products;

  /** What rank 0 broadcasts: the position, the deviance, the outcome or -1, and the information. */
  private final DeviceTensor outcome;

  /** The coefficients and then the intercept, on the device and on the host. */
  private final Tensor position;

  private final double[] model;

  private final StepControl control;
  private Information information = Information.EXPECTED;

  /** The deviance of the model at which the last pass was made. */
  private double deviance;

  /** The last problem. Only rank 0 has it. */
  private @Nullable WeightedLeastSquares problem;

  Irls(GlmTask task, FitContext context) {
    this.task = task;
    this.communicator = context.communicator();
    this.recorder = context.recorder();
    this.summary = context.summary();
    // The equations square the condition number, which is too much for float32.
    this.rows = context.rows().asFloat64();
    this.columns = summary.columns();
    double typical = task.kind().startMargin(summary.labelMoments().means()[0], 1);
    // A negative power has a pole, near which the mean label says nothing of the others.
    this.shift = task.kind().link().power() >= 0 && Double.isFinite(typical) ? typical : 0;
    this.working = new WorkingRows(communicator, task.kind(), shift, rows.maxRowsInChunk());
    this.products = new CrossProducts(context);
    this.outcome = communicator.tensor(DataType.FLOAT64, columns + 4L);
    this.position = outcome.slice(0, columns + 1L);
    this.model = new double[columns + 1];
    double[] nullModel = new double[columns + 1];
    nullModel[columns] = task.intercept() && Double.isFinite(typical) ? typical : 0;
    this.control = new StepControl(task, recorder.config(), nullModel);
  }

  GlmSolution run() throws BadInputException {
    if (task.kind().isLeastSquares()) {
      start();
      return solution(1);
    }
    SolverConfig config = recorder.config();
    int iteration = (int) recorder.resume(state -> state.shared("position", position));
    if (iteration == 0) {
      start();
    } else {
      position.copyTo(model);
    }
    boolean done = iteration >= config.maxIterations();
    while (!done) {
      Outcome last = pass(iteration + 1);
      done = last == Outcome.LAST_STEP || last == Outcome.END;
      if (last == Outcome.STEP || last == Outcome.LAST_STEP) {
        recorder.record(++iteration, deviance / summary.weight());
        // The last iteration is not saved: a fit that resumes needs one for its standard errors.
        if (!done
            && iteration < config.maxIterations()
            && recorder.savesAt(iteration, USUAL_INTERVAL)) {
          recorder.save(iteration);
        }
      }
    }
    return solution(iteration);
  }

  private void start() throws BadInputException {
    products.clear();
    String badLabel = "";
    try {
      for (int index = 0; index < rows.chunks(); index++) {
        DeviceChunk chunk = rows.chunk(index);
        products.add(chunk, working.start(chunk, task.label()));
      }
    } catch (BadInputException bad) {
      badLabel = String.valueOf(bad.getMessage());
    }
    BadInputException.agree(communicator, badLabel);
    solve(0);
  }

  private Outcome pass(int iteration) throws BadInputException {
    products.clear();
    Tensor coefficients = position.slice(0, columns);
    for (int index = 0; index < rows.chunks(); index++) {
      DeviceChunk chunk = rows.chunk(index);
      products.add(chunk, working.at(chunk, coefficients, model[columns], information, products));
    }
    return solve(iteration);
  }

  /** Ends a pass: every rank gets the next model. */
  @SuppressWarnings("EnumOrdinal") // All ranks run one jar.
  private Outcome solve(int iteration) throws BadInputException {
    recorder.countPass();
    products.queueReduce();
    double[] sent = new double[model.length + 3];
    String failure = "";
    if (communicator.rank() == 0) {
      try {
        StepControl.Next next = solveHere(iteration);
        sent =
            ArrayUtils.addAll(
                next.model(), deviance, next.outcome().ordinal(), next.information().ordinal());
      } catch (BadInputException bad) {
        failure = String.valueOf(bad.getMessage());
        sent[model.length + 1] = -1;
      }
      outcome.queueCopyFrom(sent);
    }
    communicator
        .scheduler()
        .onStream("The broadcast of the model", () -> communicator.broadcast(outcome, 0));
    if (communicator.rank() != 0) {
      outcome.copyTo(sent);
    }
    if (sent[model.length + 1] < 0) {
      BadInputException.agree(communicator, failure);
    }
    System.arraycopy(sent, 0, model, 0, model.length);
    deviance = sent[model.length];
    information = Information.values()[(int) sent[model.length + 2]];
    return Outcome.values()[(int) sent[model.length + 1]];
  }

  private StepControl.Next solveHere(int iteration) throws BadInputException {
    // Frees the last matrix before the next is read.
    problem = null;
    WeightedLeastSquares next =
        new WeightedLeastSquares(products, summary.featureMoments(), shift, task.intercept());
    problem = next;
    deviance = next.deviance();
    if (iteration > 0) {
      return control.after(iteration, model.clone(), next);
    } else if (next.isUndefined()) {
      throw new BadInputException(
          "the sums of squares of the features or labels overflow. Scale them down");
    }
    double[] first = next.solve(task.regParam(), Penalised.STANDARDISED_COEFFICIENTS);
    return new StepControl.Next(Outcome.STEP, first, Information.EXPECTED);
  }

  private GlmSolution solution(int iterations) {
    WeightedLeastSquares last = problem;
    if (last != null && last.isSingular()) {
      recorder.warn(
          "some features are constant or depend on others, so the summary has no standard errors."
              + " Drop them");
    } else if (last != null && last.hasConstantResponse()) {
      recorder.warn("the labels are all the same, so there is nothing to learn from the features");
    }
    return new GlmSolution(
        new LinearModel(Arrays.copyOf(model, columns), new double[] {model[columns]}),
        last == null ? new double[0] : last.inverseDiagonal(),
        iterations);
  }
}
