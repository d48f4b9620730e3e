package io.gradring.benchmarks.host;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.benchmarks.Chart;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.cli.bench.BenchCollective;
import io.gradring.cli.bench.BenchRegistrator;
import io.gradring.cli.bench.CollectiveBenchmark;
import io.gradring.spark.conf.Backends;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;

/** A float32 sum in place, in microseconds, with each rank in a process of its own. */
public final class AllReduceComparison {
  private static final List<Long> SIZES =
      List.of(8L, 1L << 10, 4L << 10, 64L << 10, 256L << 10, 1L << 20, 16L << 20, 128L << 20);
  private static final int ROUNDS = Integer.getInteger("rounds", 5);

  private static final String TENSOR = "Gradring, tensor";
  private static final String ARRAY = "Gradring, array";
  private static final String TCP = "Gradring, TCP";
  private static final String LIMIT = "The limit";
  private static final String MPI = "Open MPI";
  private static final String MPI_TCP = "Open MPI, TCP";
  private static final String GLOO = "Gloo";
  private static final String SPARK = "treeAggregate";

  private AllReduceComparison() {}

  public static void run(Optional<Path> chart) throws IOException {
    Peer limit = Peer.compile("cc", "limit.c");
    Peer mpi = Peer.compile("mpicc", "open_mpi.c");
    Peer gloo = Peer.compile("c++", "gloo.cc", "-lgloo", "-pthread");
    Table table = new Table();
    try (SparkSession spark = executors(2)) {
      Ranks shared = onHost(spark, "shm");
      Ranks tcp = onHost(spark, "tcp");
      compile(shared, 2, Op.SUM, false);
      compile(shared, 2, Op.SUM, true);
      compile(tcp, 2, Op.SUM, false);
      treeAggregate(spark, 8, 100);
      for (long bytes : SIZES) {
        // A new size can take a branch that sends the JIT compiler back to work.
        compile(shared, 2, Op.SUM, false, List.of(bytes));
        Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
        contenders.put(LIMIT, () -> limit.microseconds(bytes));
        contenders.put(TENSOR, () -> gradring(shared, 2, Op.SUM, false, bytes));
        contenders.put(MPI, bestOfMpi(mpi, 2, "vader", bytes));
        contenders.put(ARRAY, () -> gradring(shared, 2, Op.SUM, true, bytes));
        contenders.put(MPI_TCP, bestOfMpi(mpi, 2, "tcp", bytes));
        contenders.put(TCP, () -> gradring(tcp, 2, Op.SUM, false, bytes));
        // Its polling ring can hang once a message outgrows the sockets' buffers.
        List<String> modes = bytes > 1 << 20 ? List.of("default") : List.of("default", "polling");
        contenders.put(
            GLOO,
            best(
                modes.stream()
                    .<DoubleSupplier>map(
                        mode -> () -> gloo.microseconds(mode, emptyFolder(), bytes))
                    .toList()));
        if (bytes <= 16 << 20) {
          contenders.put(SPARK, () -> treeAggregate(spark, bytes, 3));
        }
        table.measure(Table.size(bytes), ROUNDS, contenders);
      }
    }
    table
        .ratio(MPI, TENSOR)
        .ratio(TENSOR, LIMIT)
        .ratio(MPI, ARRAY)
        .ratio(MPI_TCP, TCP)
        .ratio(GLOO, TCP)
        .ratio(SPARK, TENSOR)
        .ratio(SPARK, TCP)
        .print("µs");
    if (chart.isPresent()) {
      Files.writeString(
          chart.get(), Chart.draw(table, SIZES, List.of(TENSOR, TCP, MPI, MPI_TCP, GLOO, SPARK)));
    }
  }

  public static void crowded() throws IOException {
    Peer mpi = Peer.compile("mpicc", "open_mpi.c");
    Table table = new Table();
    try (SparkSession spark = executors(8)) {
      Ranks ranks = onHost(spark, "shm");
      for (int pass = 0; pass < 5; pass++) {
        compile(ranks, 8, Op.SUM, false);
      }
      for (long bytes : List.of(8L, 64L << 10, 1L << 20, 16L << 20)) {
        table.measure(
            Table.size(bytes),
            3,
            inOrder(
                TENSOR,
                () -> gradring(ranks, 8, Op.SUM, false, bytes),
                MPI,
                bestOfMpi(mpi, 8, "vader", bytes)));
      }
    }
    table.ratio(MPI, TENSOR).print("µs, 8 ranks");
  }

  /** With one rank NCCL skips a sum in place, but still runs a kernel for an average. */
  public static void nccl() throws IOException {
    int gpus = Backends.visibleGpus();
    if (gpus == 0 || Simulation.isActive()) {
      throw new IllegalStateException("This benchmark needs real GPUs");
    }
    Peer loop = Peer.compile("cc", "nccl_loop.c", "-ldl");
    try (SparkSession spark = executors(gpus)) {
      Ranks ranks = new SparkRanks(spark, Map.of("spark.gradring.backend", "nccl"));
      for (Op op : gpus == 1 ? List.of(Op.SUM, Op.AVERAGE) : List.of(Op.SUM)) {
        Table table = new Table();
        compile(ranks, gpus, op, false);
        for (long bytes : List.of(8L, 1L << 20, 128L << 20)) {
          table.measure(
              Table.size(bytes),
              3,
              inOrder(
                  "C loop",
                  () -> loop.microseconds(gpus, op == Op.SUM ? "sum" : "avg", "waiting", bytes),
                  "Gradring",
                  () -> gradring(ranks, gpus, op, false, bytes)));
        }
        table.print("µs, " + op + " on " + gpus + " GPUs");
      }
    }
  }

  static Map<String, DoubleSupplier> inOrder(
      String first, DoubleSupplier one, String second, DoubleSupplier other) {
    Map<String, DoubleSupplier> contenders = new LinkedHashMap<>(Map.of(first, one));
    contenders.put(second, other);
    return contenders;
  }

  public static SparkSession executors(int count) {
    return Sessions.start(
        Sessions.executors(count)
            .remove("spark.executor.extraJavaOptions")
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set("spark.kryo.registrator", BenchRegistrator.class.getName()));
  }

  static void compile(Ranks ranks, int size, Op op, boolean onArray) {
    compile(ranks, size, op, onArray, SIZES);
  }

  private static void compile(Ranks ranks, int size, Op op, boolean onArray, List<Long> sizes) {
    ranks.check(
        size,
        new CollectiveBenchmark(BenchCollective.ALLREDUCE, DataType.FLOAT32, op, onArray, sizes, 0)
            ::compile);
  }

  static double gradring(Ranks ranks, int size, Op op, boolean onArray, long bytes) {
    CollectiveBenchmark benchmark =
        new CollectiveBenchmark(
            BenchCollective.ALLREDUCE, DataType.FLOAT32, op, onArray, List.of(bytes), 0);
    CollectiveBenchmark.Measurement row = ranks.run(size, benchmark::run).get(0).results().get(0);
    if (row.wrong() > 0) {
      throw new AssertionError(row);
    }
    return row.microseconds();
  }

  private static Ranks onHost(SparkSession spark, String transport) {
    return new SparkRanks(
        spark,
        Map.of("spark.gradring.backend", "host", "spark.gradring.host.transport", transport));
  }

  private static DoubleSupplier bestOfMpi(Peer mpi, int ranks, String transport, long bytes) {
    return best(
        IntStream.of(0, 3, 4, 5, 6)
            .<DoubleSupplier>mapToObj(
                algorithm -> () -> mpi.underMpi(ranks, transport, algorithm).microseconds(bytes))
            .toList());
  }

  /** Tries each setting, and returns the quickest. */
  private static DoubleSupplier best(List<DoubleSupplier> settings) {
    Map<DoubleSupplier, Double> times =
        settings.stream()
            .collect(Collectors.toMap(setting -> setting, DoubleSupplier::getAsDouble));
    return settings.stream().min(Comparator.comparing(times::get)).orElseThrow();
  }

  /** As MLlib does in each iteration: the model goes out, and the sum comes back to the driver. */
  private static double treeAggregate(SparkSession spark, long bytes, int calls) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    float[] values = new float[(int) (bytes / Float.BYTES)];
    Arrays.fill(values, 1);
    List<Double> times = new ArrayList<>();
    for (int call = 0; call < calls; call++) {
      long start = System.nanoTime();
      Broadcast<float[]> model = context.broadcast(values);
      values =
          context
              .parallelize(List.of(0, 1), 2)
              .treeAggregate(
                  new float[0], (none, rank) -> model.value().clone(), AllReduceComparison::add);
      times.add((double) (System.nanoTime() - start) / 1e3);
      model.destroy();
    }
    return Table.median(times);
  }

  private static float[] add(float[] sum, float[] next) {
    for (int i = 0; i < Math.min(sum.length, next.length); i++) {
      sum[i] += next[i];
    }
    return sum.length == 0 ? next : sum;
  }

  private static Path emptyFolder() {
    try {
      return Files.createTempDirectory(Project.path("integration-tests/target"), "gloo");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
