package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.ROUNDS;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;
import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.Timing;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.family.linear.LogisticPass;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.IntToDoubleFunction;

/** A logistic loss and its gradient over rows that stay on one GPU, beside PyTorch. */
record LogisticComparison(InternalCommunicator comm, TorchPeer torch, Table table) {
  private static final List<DataType> TYPES = List.of(DataType.FLOAT64, DataType.FLOAT32);
  private static final double ROUND_SECONDS = SIMULATED ? 0 : 0.2;

  private static final String TORCH = "PyTorch";
  private static final String COPY = "Copy";

  static void dense(InternalCommunicator comm) throws IOException, BadInputException {
    // There must be room for both sides' rows, and for the copy's source and target.
    long entries =
        SIMULATED ? 1 << 15 : Math.min(1 << 29, comm.memoryLimits().freeBytes() / 8 / Double.BYTES);
    Table times = new Table();
    Table bandwidths = new Table();
    try (TorchPeer torch = new TorchPeer()) {
      for (int columns : new int[] {100, 1000}) {
        LogisticProblem problem = LogisticProblem.dense(columns, entries);
        for (DataType type : TYPES) {
          String name = problem.rows.shape() + ", " + nameOf(type);
          new LogisticComparison(comm, torch, times).measureDense(name, problem, type);
          double bytes = 2.0 * (double) problem.rows.entries() * type.bytes();
          Map<String, DoubleSupplier> rates = new LinkedHashMap<>();
          for (String row : times.rows()) {
            double[] medians = times.medians(row);
            rates.put(row, () -> bytes / medians[medians.length - 1] / 1e3);
          }
          bandwidths.measure(name, 1, rates);
        }
      }
    }
    GpuBenchmark.show(
        times.ratio(GRADRING, TORCH).ratio(COPY, GRADRING),
        "µs a pass",
        "The copy is of as many bytes as the features have. Target: Copy / Gradring at least"
            + " 0.70.");
    if (!SIMULATED) {
      GpuBenchmark.show(
          bandwidths,
          "GB/s",
          "Each counts the features' bytes twice: a pass reads them for the margins and again for"
              + " the gradient, and a copy reads and writes them. Labels, weights and margins count"
              + " for nothing.");
    }
  }

  static void sparse(InternalCommunicator comm) throws IOException, BadInputException {
    int columns = SIMULATED ? 20_000 : 1_000_000;
    int longRow = SIMULATED ? 1 << 11 : 1 << 16;
    // PyTorch takes about 100 bytes an entry while it sorts them by column.
    long draws = SIMULATED ? 1 << 15 : Math.min(1 << 25, comm.memoryLimits().freeBytes() / 256);
    Table times = new Table();
    try (TorchPeer torch = new TorchPeer()) {
      LogisticComparison comparison = new LogisticComparison(comm, torch, times);
      double logColumns = Math.log(columns);
      comparison.measureSparse(
          "short", LogisticProblem.sparse(columns, draws, 32, u -> Math.expm1(u * logColumns)));
      comparison.measureSparse(
          "long", LogisticProblem.sparse(columns, draws, longRow, u -> u * columns));
    }
    GpuBenchmark.show(
        times.ratio(GRADRING, TORCH),
        "µs a pass",
        String.format(
            Locale.ROOT,
            "Among %,d columns: log-uniform in short rows, and uniform in long ones. Target:"
                + " Gradring / PyTorch at most 1.3.",
            columns));
  }

  private void measureDense(String name, LogisticProblem problem, DataType type)
      throws IOException, BadInputException {
    try (RowStore store = TestRows.newStore(comm, type);
        Tensor from = comm.tensor(type, problem.rows.entries());
        Tensor to = comm.tensor(type, from.count())) {
      Map<String, DoubleSupplier> contenders =
          contenders(problem, store, "dense", nameOf(type), problem.rows.repeats());
      contenders.put(COPY, warmedUp(copies -> copy(from, to, copies)));
      table.measure(name, ROUNDS, contenders);
    }
  }

  private void measureSparse(String shape, LogisticProblem problem)
      throws IOException, BadInputException {
    long count = problem.rows.count();
    for (DataType type : TYPES) {
      String name =
          String.format(
              Locale.ROOT,
              "%,d %s rows of %,d, %s",
              count,
              shape,
              problem.rows.entries() / count,
              nameOf(type));
      try (RowStore store = TestRows.newStore(comm, type)) {
        table.measure(name, ROUNDS, contenders(problem, store, "sparse", nameOf(type)));
      }
    }
  }

  /** Loads the rows on both sides. */
  private Map<String, DoubleSupplier> contenders(
      LogisticProblem problem, RowStore store, Object... peerCommand) throws BadInputException {
    DataType type = store.type();
    DataSummary summary = problem.rows.load(comm, store, 2, 0);
    LogisticPass pass = new LogisticPass(comm, store, summary, problem.model);
    Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
    contenders.put(
        GRADRING,
        warmedUp(
            passes -> {
              double seconds = Timing.queued(comm, passes, pass::queue);
              problem.check(GRADRING, type, pass.takeLoss() / passes, pass.slope());
              return seconds;
            }));
    if (torch.isPresent()) {
      torch.send(problem.rows, problem.model);
      torch.ask(peerCommand);
      contenders.put(
          TORCH,
          warmedUp(
              passes -> {
                double[] result = torch.ask("run", passes);
                problem.check(TORCH, type, result[1], result[2]);
                return result[0];
              }));
    }
    return contenders;
  }

  private double copy(Tensor from, Tensor to, int copies) {
    Kernels kernels = comm.kernels();
    kernels.fill(from, 1);
    kernels.fill(to, 0);
    double seconds = Timing.queued(comm, copies, () -> kernels.copy(from, to));
    double[] last = new double[1];
    to.slice(to.count() - 1, 1).copyTo(last);
    assertThat(last).as("the end of the copy").containsExactly(1);
    return seconds;
  }

  /** Finds how many passes fill a round. The result gives a round's microseconds a pass. */
  private static DoubleSupplier warmedUp(IntToDoubleFunction secondsOfPasses) {
    int count = 2;
    for (int trial = 0; trial < (SIMULATED ? 1 : 4); trial++) {
      count = (int) Math.max(2, ROUND_SECONDS * count / secondsOfPasses.applyAsDouble(count));
    }
    int passes = count;
    return () -> 1e6 * secondsOfPasses.applyAsDouble(passes) / passes;
  }

  private static String nameOf(DataType type) {
    return type.name().toLowerCase(Locale.ROOT);
  }
}
