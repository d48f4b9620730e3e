package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.ROUNDS;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.Timing;
import io.gradring.benchmarks.host.AllReduceComparison;
import io.gradring.comm.InternalCommunicator;
import io.gradring.spark.conf.Backends;
import io.gradring.testing.Command;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.sql.SparkSession;

/** Batches of float32 allreduces that wait only at their end, beside a C loop, on all GPUs. */
final class QueuedAllReduce {
  private static final List<Long> SIZES =
      SIMULATED ? List.of(8L, 4L << 10) : List.of(8L, 1L << 20, 128L << 20);

  /** These three are as in sweep.h. */
  private static final int BATCHES = SIMULATED ? 1 : 15;

  private static final double BATCH_SECONDS = 0.01;
  private static final double WARM_UP_SECONDS = 0.05;

  private static final String LOOP = "C loop";

  private QueuedAllReduce() {}

  static void run(Path ncclFolder) throws IOException {
    int gpus = Backends.visibleGpus();
    Optional<Peer> loop = compileLoop().map(peer -> peer.loadingFrom(ncclFolder));
    try (SparkSession spark = AllReduceComparison.executors(gpus)) {
      Ranks ranks = new SparkRanks(spark, GpuBenchmark.ON_NCCL);
      // With one rank NCCL skips a sum in place, but still runs a kernel for an average.
      for (Op op : gpus == 1 ? List.of(Op.SUM, Op.AVERAGE) : List.of(Op.SUM)) {
        if (!SIMULATED) {
          // For the JIT compiler.
          ranks.check(gpus, comm -> microseconds(comm, op, SIZES.get(0), 1.5));
        }
        Map<String, Supplier<double[]>> contenders = new LinkedHashMap<>();
        contenders.put(GRADRING, () -> ranks.run(gpus, comm -> sweep(comm, op)).get(0));
        List<Object> arguments =
            new ArrayList<>(List.of(gpus, op == Op.SUM ? "sum" : "avg", "queued"));
        arguments.addAll(SIZES);
        loop.ifPresent(
            peer -> contenders.put(LOOP, () -> peer.microsecondsBySize(arguments.toArray())));
        Table table = new Table();
        table.measure(SIZES.stream().map(Table::size).toList(), ROUNDS, contenders);
        GpuBenchmark.show(
            table.ratio(GRADRING, LOOP),
            "µs a queued call",
            op
                + (gpus == 1
                    ? " on one GPU, which shows only what a call costs."
                    : " on " + gpus + " GPUs."));
      }
    }
  }

  private static Optional<Peer> compileLoop() {
    if (!Command.exists("cc")) {
      GpuBenchmark.skip(LOOP, "there is no C compiler (cc)");
      return Optional.empty();
    }
    return Optional.of(Peer.compile("cc", "nccl_loop.c", "-ldl"));
  }

  private static double[] sweep(InternalCommunicator comm, Op op) {
    return SIZES.stream()
        .mapToDouble(bytes -> microseconds(comm, op, bytes, WARM_UP_SECONDS))
        .toArray();
  }

  private static double microseconds(
      InternalCommunicator comm, Op op, long bytes, double warmUpSeconds) {
    try (Tensor values = comm.tensor(DataType.FLOAT32, bytes / Float.BYTES)) {
      Runnable call = () -> comm.allReduceOnStream(values, op);
      comm.kernels().fill(values, comm.rank() + 1);
      call.run();
      double[] last = new double[1];
      values.slice(values.count() - 1, 1).copyTo(last);
      double mean = (comm.size() + 1) / 2.0;
      assertThat(last[0])
          .as("Gradring's %s", op)
          .isCloseTo(op == Op.SUM ? mean * comm.size() : mean, within(1e-4));
      int calls = 1;
      for (double spent = 0; spent < warmUpSeconds; ) {
        double each = secondsOfCall(comm, calls, call);
        spent += each * calls;
        calls = (int) Math.max(1, Math.min(4.0 * calls, BATCH_SECONDS / each));
      }
      List<Double> times = new ArrayList<>();
      while (times.size() < BATCHES) {
        times.add(secondsOfCall(comm, calls, call));
      }
      return 1e6 * Table.median(times);
    }
  }

  /** The mean over the ranks, so all choose the same number of calls. */
  private static double secondsOfCall(InternalCommunicator comm, int calls, Runnable call) {
    double[] seconds = {Timing.queued(comm, calls, call)};
    comm.allReduce(seconds, Op.SUM);
    return seconds[0] / comm.size() / calls;
  }
}
