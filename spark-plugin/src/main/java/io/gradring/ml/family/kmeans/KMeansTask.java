package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec.Labels;
import io.gradring.ml.rows.sparse.RowBatch;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.ModelSize;
import io.gradring.ml.run.task.RowForm;
import io.gradring.ml.run.task.SolverConfig;
import io.gradring.ml.run.task.Workload;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * K-means on every rank.
 *
 * @param initSteps the rounds of k-means||, or 0 for a start from random rows
 * @param given the first centres, end to end, or none to draw them
 * @param column the features' name, for errors
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record KMeansTask(
    int k, boolean cosine, int initSteps, long seed, double[] given, String column)
    implements FitTask<Clustering> {
  private static final int USUAL_INTERVAL = 10;

  /** Each row of a chunk has a centre, a distance, a scaled weight and a place in its cluster. */
  private static final int WORKING_BYTES = 28;

  @Override
  public RowForm rowForm() {
    return new RowForm(Labels.REAL, 0, DataType.FLOAT64, false, false);
  }

  @Override
  public ModelSize modelSize(DataSummary summary, int columns) {
    return ModelSize.perFeature(summary, columns, maxClusters(summary), "clusters");
  }

  @Override
  public Workload workload(InputSize input) {
    return Workload.products(input, k, (double) k * input.columns());
  }

  @Override
  public void arrange(RowStore rows, DataSummary summary, SolverConfig config) {
    rows.joinDenseChunks(WORKING_BYTES + rows.widenedBytesPerRow());
  }

  @Override
  public Clustering run(FitContext context) throws BadInputException {
    InternalCommunicator communicator = context.communicator();
    try (Points points = points(context);
        Centers centers =
            new Centers(communicator, maxClusters(context.summary()), points.columns);
        Tensor clusters = communicator.privateTensor(DataType.INT32, 1)) {
      BadInputException.agree(communicator, points.problem(column));
      return cluster(context, points, centers, clusters);
    }
  }

  /** {@code clusters} carries the number of centres in a checkpoint. */
  private Clustering cluster(FitContext context, Points points, Centers centers, Tensor clusters) {
    FitRecorder recorder = context.recorder();
    int iterations =
        (int)
            recorder.resume(
                state -> state.shared("centers", centers.storage()).shared("clusters", clusters));
    if (iterations == 0) {
      start(points, centers, maxClusters(context.summary()));
      clusters.copyFrom(new int[] {centers.count()});
    } else {
      int[] saved = new int[1];
      clusters.copyTo(saved);
      centers.refresh(saved[0]);
    }
    if (centers.count() < k) {
      recorder.warn(
          "k is %d, but the start found only %d distinct rows, so the model has %d clusters"
              .formatted(k, centers.count(), centers.count()));
    }
    try (Lloyd lloyd =
        new Lloyd(points, centers, bytes -> context.rows().reserveCopy(bytes) == bytes)) {
      iterations = iterate(lloyd, recorder, iterations);
    }
    double cost = iterations == 0 ? 0 : recorder.history().get(iterations - 1);
    return new Clustering(points.columns, Tensors.toDoubles(centers.byRow()), cost, iterations);
  }

  private int maxClusters(DataSummary summary) {
    return (int) Math.min(k, summary.rows());
  }

  private Points points(FitContext context) {
    PackedRows rows = context.rows().asFloat64();
    int columns = context.summary().columns();
    return new Points(
        context.communicator(),
        columns,
        cosine,
        IntStream.range(0, rows.chunks()).map(rows::rowsIn).toArray(),
        index -> {
          DeviceChunk chunk = rows.chunk(index);
          return RowBatch.of(columns, chunk.weights(), chunk.values(), chunk.sparse());
        });
  }

  private void start(Points points, Centers centers, int most) {
    if (given.length > 0) {
      centers.set(
          IntStream.range(0, given.length / points.columns)
              .mapToObj(
                  j -> Arrays.copyOfRange(given, j * points.columns, (j + 1) * points.columns))
              .map(values -> new Point(values.length, null, values).toVector(cosine))
              .toList());
      return;
    }
    SplittableRandom random = new SplittableRandom(seed);
    try (RowSampler sampler = new RowSampler(points, random)) {
      if (initSteps == 0) {
        centers.set(sampler.drawEvenly(most));
      } else {
        try (ParallelStart parallel = new ParallelStart(points, centers, most)) {
          parallel.run(sampler, initSteps, random);
        }
      }
    }
  }

  /**
   * Returns the iterations in all. One that converges is not saved, so a resumed fit ends there
   * too.
   */
  private static int iterate(Lloyd lloyd, FitRecorder recorder, int done) {
    int iteration = done;
    while (iteration < recorder.config().maxIterations()) {
      Lloyd.Step step = lloyd.step();
      recorder.countPass();
      recorder.record(++iteration, step.cost());
      if (step.farthestMove() <= recorder.config().tolerance()) {
        break;
      }
      if (recorder.savesAt(iteration, USUAL_INTERVAL)) {
        recorder.save(iteration);
      }
    }
    return iteration;
  }
}
