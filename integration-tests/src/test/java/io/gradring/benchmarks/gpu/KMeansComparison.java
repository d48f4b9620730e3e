package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.gpu.GeneratedRows.Block;
import io.gradring.benchmarks.gpu.ResidentFits.Timed;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.family.kmeans.Clustering;
import io.gradring.ml.family.kmeans.KMeansTask;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitTask;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;

/** Lloyd's iterations on one GPU, beside PyTorch, from the centres of Gradring's own start. */
record KMeansComparison(InternalCommunicator comm, TorchPeer torch, GeneratedRows rows) {
  private static final int ITERATIONS = SIMULATED ? 3 : 10;

  /** A shift is never below this, so no fit stops early. */
  private static final double NO_TOLERANCE = -1;

  private record TorchWay(String distances, String type, double percent) {
    String name() {
      return "PyTorch, " + distances + " in " + type;
    }
  }

  /** In float32 some rows choose another centre, and the iterations then drift apart. */
  private static final List<TorchWay> WAYS =
      List.of(
          new TorchWay("cdist", "float64", 1e-4),
          new TorchWay("addmm", "float64", 1e-4),
          new TorchWay("addmm", "float32", 0.01));

  static void run(InternalCommunicator comm) throws IOException, BadInputException {
    GeneratedRows rows =
        SIMULATED ? GeneratedRows.noise(16, 256, 2) : GeneratedRows.noise(128, 1 << 16, 16);
    Table iterations = new Table();
    Table starts = new Table();
    try (TorchPeer torch = new TorchPeer()) {
      for (int k : new int[] {10, SIMULATED ? 20 : 1000}) {
        new KMeansComparison(comm, torch, rows).measure(k, iterations, starts);
      }
    }
    WAYS.forEach(way -> iterations.ratio(way.name(), GRADRING));
    GpuBenchmark.show(
        iterations,
        "ms an iteration",
        String.format(
            Locale.ROOT,
            "%s rows of noise, in iterations 2 to %d. Gradring computes in float64. Target: cdist /"
                + " Gradring at least 2.",
            rows.shape(),
            ITERATIONS));
    if (!SIMULATED) {
      GpuBenchmark.show(starts, "ms", "What comes before: k-means|| and the first iteration.");
    }
  }

  private void measure(int k, Table iterations, Table starts)
      throws IOException, BadInputException {
    List<FitTask<Clustering>> task =
        List.of(new KMeansTask(k, false, 2, 1, new double[0], "features"));
    try (ResidentFits fits = new ResidentFits(comm, rows, 0, task.get(0))) {
      double[] first = fits.fit(task, 0, NO_TOLERANCE).models().get(0).centers();
      double cost = plainCost(rows, first, ITERATIONS);
      List<Double> startTimes = new ArrayList<>();
      Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
      contenders.put(
          GRADRING,
          () -> {
            Timed<Clustering> fit = fits.fit(task, ITERATIONS, NO_TOLERANCE);
            check(GRADRING, fit.models().get(0).cost(), cost, 1e-4);
            startTimes.add(1e3 * fit.firstIteration());
            return 1e3 * (fit.seconds() - fit.firstIteration()) / (ITERATIONS - 1);
          });
      if (torch.isPresent()) {
        torch.send(rows, first);
        torch.ask("kmeans", rows.repeats());
        WAYS.forEach(way -> contenders.put(way.name(), () -> pytorch(way, cost)));
      }
      GpuBenchmark.measure(iterations, "k = " + k, contenders);
      starts.measure("k = " + k, 1, Map.of(GRADRING, () -> Table.median(startTimes)));
    }
  }

  private double pytorch(TorchWay way, double cost) {
    double[] result = torch.ask("run", way.distances(), way.type(), ITERATIONS);
    check(way.name(), result[1], cost, way.percent());
    return 1e3 * result[0] / (ITERATIONS - 1);
  }

  private static void check(String who, double itsCost, double cost, double percent) {
    assertThat(itsCost).as("the cost of %s", who).isCloseTo(cost, withinPercentage(percent));
  }

  /** The cost of the centres before their last move, in plain Java. Repeats move no centre. */
  static double plainCost(GeneratedRows rows, double[] first, int iterations) {
    int columns = rows.columns();
    double[] centers = first.clone();
    double cost = 0;
    for (int iteration = 0; iteration < iterations; iteration++) {
      double[] sums = new double[centers.length];
      int[] counts = new int[centers.length / columns];
      cost = 0;
      for (Block block : rows.blocks()) {
        double[] values = block.values();
        int[] nearest =
            IntStream.range(0, block.labels().length)
                .parallel()
                .map(row -> nearest(values, row, centers, columns))
                .toArray();
        for (int row = 0; row < nearest.length; row++) {
          cost += square(values, row, centers, nearest[row], columns);
          counts[nearest[row]]++;
          for (int column = 0; column < columns; column++) {
            sums[nearest[row] * columns + column] += values[row * columns + column];
          }
        }
      }
      Arrays.setAll(
          centers, i -> counts[i / columns] > 0 ? sums[i] / counts[i / columns] : centers[i]);
    }
    return cost * rows.repeats();
  }

  private static int nearest(double[] values, int row, double[] centers, int columns) {
    int best = 0;
    double least = Double.POSITIVE_INFINITY;
    for (int center = 0; center < centers.length / columns; center++) {
      double square = square(values, row, centers, center, columns);
      if (square < least) {
        least = square;
        best = center;
      }
    }
    return best;
  }

  private static double square(
      double[] values, int row, double[] centers, int center, int columns) {
    double sum = 0;
    for (int column = 0; column < columns; column++) {
      double apart = values[row * columns + column] - centers[center * columns + column];
      sum += apart * apart;
    }
    return sum;
  }
}
