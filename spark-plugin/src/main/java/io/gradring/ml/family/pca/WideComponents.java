package io.gradring.ml.family.pca;

import io.gradring.DataType;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.commons.math3.util.MathArrays;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;

/**
 * Finds the components of rows too wide for their covariance matrix. Rank 0 runs {@link Lobpcg}, so
 * that one machine's rounding decides, and all ranks multiply its directions.
 */
final class WideComponents {
  private static final int MAX_PASSES = 1000;
  private static final int USUAL_INTERVAL = 10;

  /**
   * What rank 0 holds at once: the old basis and products, the new basis, and three to exchange.
   */
  private static final int BLOCKS = 11;

  private final FitContext context;
  private final InternalCommunicator communicator;
  private final ScatterProducts scatter;
  private final int k;
  private final int width;
  private final double trace;

  /** {@code trace} is that of the scatter matrix. */
  WideComponents(FitContext context, int k, double trace) {
    this.context = context;
    this.communicator = context.communicator();
    this.scatter = new ScatterProducts(context);
    this.k = k;
    this.width = blockWidth(k);
    this.trace = trace;
  }

  static int blockWidth(int k) {
    return k + Math.max(6, k / 4);
  }

  /** Only rank 0 gets any. The values are shares of the trace. This is a collective call. */
  Eigenpairs find() throws BadInputException {
    long count = (long) scatter.columns * width;
    checkMemory(BLOCKS * count * Double.BYTES);
    Tensor vectors = communicator.tensor(DataType.FLOAT64, count);
    Tensor products = communicator.tensor(DataType.FLOAT64, count);
    FitRecorder recorder = context.recorder();
    long pass = recorder.resume(state -> state.shared("vectors", vectors));
    Lobpcg solver = communicator.rank() == 0 ? start(pass > 0 ? vectors : null) : null;
    while (pass < MAX_PASSES && step(solver, vectors, products)) {
      Map<String, Double> figures = solver == null ? Map.of() : Map.of("residual", solver.error());
      communicator.report(new Progress(++pass, 0, Double.NaN, Double.NaN, figures));
      if (recorder.savesAt(pass, USUAL_INTERVAL) && pass < MAX_PASSES) {
        if (solver != null) {
          communicator.kernels().copy(solver.vectors().values, vectors);
        }
        communicator.broadcast(vectors, 0);
        recorder.save(pass);
      }
    }
    return solver == null ? new Eigenpairs(new double[0], new double[0][]) : result(solver);
  }

  private void checkMemory(long bytes) throws BadInputException {
    long free = communicator.memoryLimits().freeBytes();
    BadInputException.agree(
        communicator,
        communicator.rank() > 0 || bytes <= free
            ? ""
            : "%d components of %d features need %s of the first worker's memory, and it has %s. Lower k"
                .formatted(
                    k, scatter.usedColumns, Utils.bytesToString(bytes), Utils.bytesToString(free)));
  }

  private Lobpcg start(@Nullable Tensor saved) {
    VectorBlock first = new VectorBlock(communicator, scatter.columns, width);
    if (saved != null) {
      communicator.kernels().copy(saved, first.values);
    } else {
      SplittableRandom random = new SplittableRandom(0);
      // In parts, which spares the heap.
      for (long part = 0; part < width; part++) {
        first
            .values
            .slice(part * scatter.usedColumns, scatter.usedColumns)
            .copyFrom(random.doubles(scatter.usedColumns, -1, 1).toArray());
      }
    }
    double meanLength = MathArrays.safeNorm(context.summary().featureMoments().means());
    return new Lobpcg(
        first,
        k,
        meanLength / Math.sqrt(trace / (double) context.summary().rows()),
        communicator.health());
  }

  /** Returns false, with nothing done, once the solver has converged. */
  private boolean step(@Nullable Lobpcg solver, Tensor allVectors, Tensor allProducts) {
    int[] directions = {solver == null ? 0 : solver.directions().width};
    communicator.broadcast(directions, 0);
    if (directions[0] == 0) {
      return false;
    }
    Tensor vectors = allVectors.slice(0, (long) scatter.columns * directions[0]);
    Tensor products = allProducts.slice(0, vectors.count());
    if (solver != null) {
      communicator.kernels().copy(solver.directions().values, vectors);
    }
    communicator.broadcast(vectors, 0);
    scatter.multiply(directions[0], vectors, products);
    if (solver != null) {
      VectorBlock multiplied = new VectorBlock(communicator, scatter.columns, directions[0]);
      communicator.kernels().combine(1 / trace, products, 0, multiplied.values);
      solver.advance(multiplied);
    }
    return true;
  }

  private Eigenpairs result(Lobpcg solver) {
    if (solver.directions().width > 0) {
      context
          .recorder()
          .warn(
              String.format(
                  Locale.ROOT,
                  "after %d passes the components still have residuals of %.1e times the largest"
                      + " variance, since many variances are nearly equal. Try another k",
                  MAX_PASSES,
                  solver.error()));
    }
    int features = context.summary().columns();
    int[] kept =
        context.rows().keptFeatures().orElseGet(() -> IntStream.range(0, features).toArray());
    double[][] components = new double[k][features];
    double[] found = new double[scatter.columns];
    for (int j = 0; j < k; j++) {
      double[][] one = new double[1][width];
      one[0][j] = 1;
      try (VectorBlock vector = VectorBlock.combine(List.of(solver.vectors()), one)) {
        vector.values.copyTo(found);
      }
      for (int column = 0; column < kept.length; column++) {
        components[j][kept[column]] = found[column];
      }
    }
    return new Eigenpairs(Arrays.copyOf(solver.values(), k), components).withFixedSigns();
  }
}
