package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.ROUNDS;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;
import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.Timing;
import io.gradring.benchmarks.gpu.GeneratedRows.Block;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Compression;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.family.perceptron.MiniBatchTask;
import io.gradring.ml.family.perceptron.NetworkSpec;
import io.gradring.ml.family.perceptron.Perceptron;
import io.gradring.ml.family.perceptron.TrainingLoop;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.TestRows;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.SolverConfig;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.DoubleSupplier;
import java.util.stream.Stream;

/** The perceptron's training with Adam on one GPU, beside PyTorch. A round is a whole training. */
final class PerceptronComparison {
  private static final int INPUTS = 784;
  private static final int HIDDEN = 128;
  private static final int CLASSES = 10;
  private static final int BATCH = SIMULATED ? 32 : 1024;
  private static final int EPOCHS = SIMULATED ? 6 : 40;
  private static final double RATE = 0.008;
  private static final List<String> PRECISIONS = List.of("float32", "tf32");

  /** The JIT compiler needs some thousands of steps. */
  private static final int WARM_UPS = SIMULATED ? 0 : 3;

  private static final String EAGER = "PyTorch, eager";
  private static final String GRAPH = "PyTorch, CUDA graph";

  private final InternalCommunicator comm;
  private final int batches;
  private final GeneratedRows data;
  private final NetworkSpec network;

  private PerceptronComparison(InternalCommunicator comm) {
    this.comm = comm;
    // Each training keeps a copy of the rows until the worker returns.
    long trainings = (long) PRECISIONS.size() * (WARM_UPS + ROUNDS);
    long affordable =
        comm.memoryLimits().freeBytes() / 2 / trainings / BATCH / INPUTS / Float.BYTES;
    this.batches = (int) Math.max(1, Math.min(SIMULATED ? 4 : 60, affordable));
    SplittableRandom random = new SplittableRandom(1);
    this.data =
        new GeneratedRows(
            INPUTS, Stream.generate(() -> drawBatch(random)).limit(batches).toList(), 1);
    int[] layers = {INPUTS, HIDDEN, CLASSES};
    int weights = Perceptron.parameters(layers).values().stream().mapToInt(Long::intValue).sum();
    this.network =
        new NetworkSpec(layers, GeneratedRows.draw(random, weights, 0.05), "features", 0, 1);
  }

  static void run(InternalCommunicator comm) throws IOException, BadInputException {
    try (TorchPeer torch = new TorchPeer();
        RowStore store = TestRows.newStore(comm, DataType.FLOAT32)) {
      new PerceptronComparison(comm).compare(store, torch);
    }
  }

  private void compare(RowStore store, TorchPeer torch) throws BadInputException {
    DataSummary summary = data.load(comm, store, CLASSES, 1);
    PackedRows rows = store.seal();
    if (torch.isPresent()) {
      torch.send(data, network.weights());
      torch.ask("perceptron", BATCH, RATE, INPUTS, HIDDEN, CLASSES);
      if (SIMULATED) {
        GpuBenchmark.skip(GRAPH, "PyTorch runs on the CPU here");
      }
    }
    Table table = new Table();
    for (String precision : PRECISIONS) {
      Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
      contenders.put(GRADRING, () -> gradring(rows, summary, precision));
      if (torch.isPresent()) {
        contenders.put(EAGER, () -> pytorch(torch, "eager", precision));
        if (!SIMULATED) {
          contenders.put(GRAPH, () -> pytorch(torch, "graph", precision));
        }
      }
      new Table().measure(precision + ", to warm up", WARM_UPS, contenders);
      table.measure(precision, ROUNDS, contenders);
    }
    GpuBenchmark.show(
        table.ratio(EAGER, GRADRING).ratio(GRAPH, GRADRING),
        "µs a step",
        String.format(
            Locale.ROOT,
            "Layers of %d, %d and %d, and %d epochs of %d batches of %,d rows. Target: eager /"
                + " Gradring at least 3.",
            INPUTS,
            HIDDEN,
            CLASSES,
            EPOCHS,
            batches,
            BATCH));
  }

  private double gradring(PackedRows rows, DataSummary summary, String precision) {
    FitRecorder recorder =
        new FitRecorder(comm, new SolverConfig(EPOCHS, 0, null, 0, FitIdentity.NONE), summary);
    MiniBatchTask task =
        new MiniBatchTask(
            network,
            true,
            BATCH,
            RATE,
            1,
            Op.AVERAGE,
            Compression.none(),
            precision.equals("tf32"));
    Runnable training =
        TrainingLoop.prepare(
            new FitContext(comm, rows, summary, recorder, Optional.empty(), size -> {}), task);
    double seconds = Timing.queued(comm, 1, training);
    List<Double> losses = recorder.history();
    assertThat(losses).as("Gradring's loss in each epoch").hasSize(EPOCHS);
    assertThat(losses.get(EPOCHS - 1)).as("Gradring's last loss").isLessThan(losses.get(0));
    return checkedMicroseconds(GRADRING, seconds, losses.get(EPOCHS - 1));
  }

  private double pytorch(TorchPeer torch, String mode, String precision) {
    double[] result = torch.ask("run", mode, precision, EPOCHS);
    return checkedMicroseconds("PyTorch (" + mode + ")", result[0], result[1]);
  }

  /** The first weights have about the loss of a guess, which is the logarithm of the classes. */
  private double checkedMicroseconds(String who, double seconds, double loss) {
    assertThat(Math.abs(loss))
        .as("the loss that %s reached", who)
        .isLessThan(Math.log(CLASSES) / 4);
    return 1e6 * seconds / EPOCHS / batches;
  }

  /** Noise, in which each class raises its own tenth of the features. */
  private static Block drawBatch(SplittableRandom random) {
    double[] labels = random.ints(BATCH, 0, CLASSES).asDoubleStream().toArray();
    double[] values = GeneratedRows.draw(random, BATCH * INPUTS, 0.5);
    for (int row = 0; row < BATCH; row++) {
      for (int column = (int) labels[row]; column < INPUTS; column += CLASSES) {
        values[row * INPUTS + column] = (float) (values[row * INPUTS + column] + 0.25);
      }
    }
    return Block.dense(labels, values);
  }
}
