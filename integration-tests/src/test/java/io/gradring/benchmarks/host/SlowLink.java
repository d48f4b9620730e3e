package io.gradring.benchmarks.host;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.Timing;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.Compression;
import io.gradring.gradient.GradientSync;
import io.gradring.gradient.Plain;
import io.gradring.kernel.GemmShape;
import io.gradring.kernel.Kernels;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import io.gradring.testing.spark.TwoHosts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;

/** Overlap and compression between two hosts that a link of 1 Gbit/s joins. */
public final class SlowLink {
  private static final int LAYERS = 32;
  private static final int WIDTH = 1024;
  private static final int ROUNDS = 7;

  private final InternalCommunicator comm;
  private final Kernels kernels;
  private final GradientSync sync;
  private final Tensor inputs;

  private SlowLink(InternalCommunicator comm, String compression, int rows) {
    GradientSync.Builder builder =
        GradientSync.on(comm).compression(Compression.parse(compression)).bucketBytes(4 << 20);
    IntStream.range(0, LAYERS).forEach(i -> builder.parameter("layer" + i, (long) WIDTH * WIDTH));
    this.comm = comm;
    this.kernels = comm.kernels();
    this.sync = builder.build();
    this.inputs = comm.tensor(DataType.FLOAT32, (long) rows * WIDTH);
    inputs.copyFrom(Plain.values(rows * WIDTH, comm.rank()));
  }

  public static void run() throws IOException {
    try (TwoHosts hosts = new TwoHosts()) {
      hosts.startCluster(
          1, Files.createTempDirectory(Project.path("integration-tests/target"), "link"));
      hosts.shape("1gbit");
      System.out.print(Command.run(hosts.java(0, SlowLink.class.getName()), Map.of()).output());
    }
  }

  /** The driver, on the first host. */
  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.executors(2)
                .setMaster(TwoHosts.MASTER)
                .set("spark.gradring.backend", "host"))) {
      SparkRanks ranks = new SparkRanks(spark);
      System.out.println("| Rows | Compute, ms | Communication, ms | Both, ms | Hidden |");
      System.out.println("|--:|--:|--:|--:|--:|");
      for (int rows : new int[] {512, 1024, 2048}) {
        System.out.println(
            ranks.run(2, comm -> new SlowLink(comm, "none", rows).overlap(rows)).get(0));
      }
      System.out.println();
      System.out.println(
          "| Compression | A step, ms | Times as fast | Bytes sent | Of float32's |");
      System.out.println("|---|--:|--:|--:|--:|");
      double[] plain = null;
      for (String kind : List.of("none", "float16", "bfloat16", "topk:0.01")) {
        double[] cost = ranks.run(2, comm -> new SlowLink(comm, kind, 64).secondsAndBytes()).get(0);
        plain = plain == null ? cost : plain;
        System.out.printf(
            Locale.ROOT,
            "| `%s` | %.1f | %.2f | %,.0f | %.1f%% |%n",
            kind,
            1e3 * cost[0],
            plain[0] / cost[0],
            cost[1],
            100 * cost[1] / plain[1]);
      }
    }
  }

  private String overlap(int rows) {
    Timing.seconds(comm, 2, () -> step(true));
    double[] hidden = new double[ROUNDS];
    double[][] times = new double[3][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      double compute =
          Timing.once(
              comm,
              () -> {
                IntStream.range(0, LAYERS).forEach(this::backward);
                comm.barrier();
              });
      double communication = Timing.once(comm, () -> step(false));
      double both = Timing.once(comm, () -> step(true));
      hidden[round] = (compute + communication - both) / Math.min(compute, communication);
      times[0][round] = compute;
      times[1][round] = communication;
      times[2][round] = both;
    }
    return String.format(
        Locale.ROOT,
        "| %,d | %.0f | %.0f | %.0f | %.0f%% |",
        rows,
        1e3 * median(times[0]),
        1e3 * median(times[1]),
        1e3 * median(times[2]),
        100 * median(hidden));
  }

  /** Every step has fresh gradients, whose making is not timed. */
  private double[] secondsAndBytes() throws IOException {
    double[] seconds = new double[7];
    long sent = 0;
    for (int run = -5; run < seconds.length; run++) {
      inputs.copyFrom(Plain.values((int) inputs.count(), comm.rank(), run));
      IntStream.range(0, LAYERS).forEach(this::backward);
      comm.barrier();
      long before = bytesSent();
      long start = System.nanoTime();
      step(false);
      if (run >= 0) {
        seconds[run] = (double) (System.nanoTime() - start) / 1e9;
        sent += bytesSent() - before;
      }
    }
    return new double[] {median(seconds), (double) sent / seconds.length};
  }

  private void step(boolean computing) {
    sync.begin(1);
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
      if (computing) {
        backward(layer);
      }
      sync.ready("layer" + layer);
    }
    sync.end();
  }

  private void backward(int layer) {
    GemmShape shape = GemmShape.of(WIDTH, WIDTH, (int) inputs.count() / WIDTH).withTransposedA();
    kernels.multiply(shape, inputs, inputs, 0, sync.gradient("layer" + layer));
  }

  /** By the kernel's count, with all headers and acknowledgements. */
  private static long bytesSent() throws IOException {
    return Long.parseLong(
        Files.readString(Path.of("/sys/class/net", TwoHosts.CABLE, "statistics/tx_bytes")).strip());
  }

  private static double median(double[] values) {
    return Table.median(Arrays.stream(values).boxed().toList());
  }
}
