package io.gradring.ml.glm;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.data.DataSummary;
import io.gradring.ml.data.DeviceChunk;
import io.gradring.ml.data.PackedRows;
import io.gradring.ml.fit.FitContext;
import io.gradring.ml.fit.FitRecorder;
import io.gradring.ml.fit.SolverConfig;
import io.gradring.ml.glm.WeightedLeastSquares.Penalised;
import io.gradring.ml.input.BadInputException;
import io.gradring.ml.solution.LinearModel;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/**
 * Iteratively reweighted least squares, with MLlib's start, steps and test of convergence. An
 * iteration is one pass over the rows, one reduction to rank 0, and one broadcast of its solution.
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

  /** What rank 0 broadcasts: the position, the deviance, and 1 if there was no solution. */
  private final DeviceTensor outcome;

  /** The coefficients and then the intercept, on the device and on the host. */
  private final Tensor position;

  private final double[] model;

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
    this.working = new WorkingRows(communicator, task.kind(), shift, rows.mostRowsInChunk());
    this.products = new CrossProducts(context);
    this.outcome = communicator.tensor(DataType.FLOAT64, columns + 3L);
    this.position = outcome.slice(0, columns + 1L);
    this.model = new double[columns + 1];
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
      double change = step(++iteration);
      done = change < config.tolerance() || iteration == config.maxIterations();
      // The last iteration is not saved: a fit that resumes needs one for its standard errors.
      if (!done && recorder.savesAt(iteration, USUAL_INTERVAL)) {
        recorder.save(iteration);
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

  /** Returns the largest change in the model. */
  private double step(int iteration) throws BadInputException {
    products.clear();
    Tensor coefficients = position.slice(0, columns);
    for (int index = 0; index < rows.chunks(); index++) {
      DeviceChunk chunk = rows.chunk(index);
      products.add(chunk, working.at(chunk, coefficients, model[columns], products.deviance()));
    }
    double[] before = model.clone();
    double deviance = solve(iteration);
    recorder.record(iteration, deviance / summary.weight());
    return IntStream.rangeClosed(0, columns)
        .mapToDouble(j -> Math.abs(model[j] - before[j]))
        .max()
        .orElseThrow();
  }

  /** Ends a pass: every rank gets the next model. Returns the deviance of the one before. */
  private double solve(int iteration) throws BadInputException {
    recorder.countPass();
    products.queueReduce();
    double[] sent = new double[model.length + 2];
    String failure = "";
    if (communicator.rank() == 0) {
      try {
        sent = ArrayUtils.add(solveHere(iteration), 0);
      } catch (BadInputException bad) {
        failure = String.valueOf(bad.getMessage());
        sent[model.length + 1] = 1;
      }
      outcome.queueCopyFrom(sent);
    }
    communicator
        .scheduler()
        .onStream("The broadcast of the model", () -> communicator.broadcast(outcome, 0));
    if (communicator.rank() != 0) {
      outcome.copyTo(sent);
    }
    if (sent[model.length + 1] != 0) {
      BadInputException.agree(communicator, failure);
    }
    System.arraycopy(sent, 0, model, 0, model.length);
    return sent[model.length];
  }

  /** Returns the next model, and then the deviance of the one before. */
  private double[] solveHere(int iteration) throws BadInputException {
    // Frees the last matrix before the next is read.
    problem = null;
    WeightedLeastSquares next =
        new WeightedLeastSquares(products, summary.featureMoments(), shift, task.intercept());
    problem = next;
    if (next.isUndefined()) {
      throw new BadInputException(
          iteration == 0
              ? "the sums of squares of the features or labels overflow. Scale them down"
              : "in iteration %d the model left the range of its link. Set another link, or raise regParam"
                  .formatted(iteration));
    }
    Penalised penalised =
        iteration == 0 ? Penalised.STANDARDISED_COEFFICIENTS : Penalised.RAW_COEFFICIENTS;
    return ArrayUtils.add(next.solve(task.regParam(), penalised), next.deviance());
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
