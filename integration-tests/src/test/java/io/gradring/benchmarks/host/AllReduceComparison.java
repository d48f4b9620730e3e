package io.gradring.benchmarks.host;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.benchmarks.Chart;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.StealTime;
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
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.DoubleSupplier;
import java.util.function.LongToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * A float32 sum in place, in microseconds, with each rank in a process of its own. On the host it
 * is timed as a training loop meets it: every rank rewrites its buffer, the ranks meet at a
 * barrier, and the call alone counts.
 */
public final class AllReduceComparison {
  private static final List<Long> WARM_UP_SIZES =
      List.of(8L, 1L << 10, 4L << 10, 64L << 10, 256L << 10, 1L << 20, 16L << 20, 128L << 20);

  /** Beside busy processes a batch moves this much, so that it spans many time slices. */
  private static final long BUSY_BATCH_BYTES = 32 << 20;

  /** In the order of the table. A constant's name is its name among the arguments. */
  private enum Contender {
    LIMIT("The limit"),
    TENSOR("Gradring, tensor"),
    MPI("Open MPI"),
    ARRAY("Gradring, array"),
    MPI_TCP("Open MPI, TCP"),
    TCP("Gradring, TCP"),
    GLOO("Gloo"),
    SPARK("treeAggregate"),
    UNTOUCHED("Gradring, tensor, not rewritten");

    private final String row;

    Contender(String row) {
      this.row = row;
    }
  }

  private final SparkSession spark;
  private final int size;
  private final Peer limit = Peer.compile("cc", "limit.c");
  private final Peer mpi = Peer.compile("mpicc", "open_mpi.c");
  private final Set<Contender> warm = EnumSet.noneOf(Contender.class);
  private @Nullable Peer gloo;

  private AllReduceComparison(SparkSession spark, int size) {
    this.spark = spark;
    this.size = size;
  }

  public static void run(List<String> arguments) throws IOException {
    AllReduceOptions options = AllReduceOptions.parse(arguments);
    Set<Contender> chosen = EnumSet.allOf(Contender.class);
    if (!options.only().isEmpty()) {
      chosen.retainAll(
          options.only().stream()
              .map(name -> Contender.valueOf(name.toUpperCase(Locale.ROOT).replace('-', '_')))
              .toList());
    }
    try (SparkSession spark = executors(2)) {
      AllReduceComparison comparison = new AllReduceComparison(spark, 2);
      if (!options.sizes().isEmpty()) {
        Table table =
            comparison.compare("µs", chosen, options.sizes(), options.rounds(), bytes -> 0);
        if (options.chart().isPresent()) {
          List<String> rows =
              Stream.of(
                      Contender.TENSOR,
                      Contender.TCP,
                      Contender.MPI,
                      Contender.MPI_TCP,
                      Contender.GLOO,
                      Contender.SPARK)
                  .map(contender -> contender.row)
                  .toList();
          Files.writeString(options.chart().get(), Chart.draw(table, options.sizes(), rows));
        }
      }
      if (!options.busySizes().isEmpty()) {
        comparison.besideBusyProcesses(options);
      }
    }
  }

  public static void crowded() throws IOException {
    try (SparkSession spark = executors(8)) {
      AllReduceComparison comparison = new AllReduceComparison(spark, 8);
      // Eight compilers share the cores with the ranks.
      for (int pass = 0; pass < 4; pass++) {
        comparison
            .ranksOf(Contender.TENSOR)
            .check(8, benchmarkOf(Contender.TENSOR, WARM_UP_SIZES, 0)::compile);
      }
      comparison.compare(
          "µs, 8 ranks",
          EnumSet.of(Contender.TENSOR, Contender.MPI),
          List.of(8L, 64L << 10, 1L << 20, 16L << 20),
          3,
          bytes -> 0);
    }
  }

  @SuppressWarnings("try") // The processes need only to be there.
  private void besideBusyProcesses(AllReduceOptions options) throws IOException {
    warmUp(Contender.TCP, options.busySizes());
    try (BusyProcesses busy = new BusyProcesses(2)) {
      compare(
          "µs, beside two busy processes",
          EnumSet.of(Contender.MPI_TCP, Contender.TCP),
          options.busySizes(),
          options.rounds(),
          bytes -> (int) Math.max(1, Math.min(32, BUSY_BATCH_BYTES / bytes)));
    }
  }

  /** Measures and prints a table. {@code calls} gives those of a batch, or 0 for 10 ms of them. */
  private Table compare(
      String heading,
      Set<Contender> chosen,
      List<Long> sizes,
      int rounds,
      LongToIntFunction calls) {
    chosen.forEach(contender -> warmUp(contender, sizes));
    StealTime steal = new StealTime();
    Table table = new Table();
    for (long bytes : sizes) {
      Map<String, DoubleSupplier> timers = new LinkedHashMap<>();
      for (Contender contender : chosen) {
        if (contender != Contender.SPARK || bytes <= 16 << 20) {
          timers.put(contender.row, timer(contender, bytes, calls.applyAsInt(bytes)));
        }
      }
      table.measure(Table.size(bytes), bytes > 16 << 20 ? Math.min(rounds, 3) : rounds, timers);
    }
    table
        .ratio(Contender.TENSOR.row, Contender.LIMIT.row)
        .ratio(Contender.MPI.row, Contender.TENSOR.row)
        .ratio(Contender.MPI.row, Contender.ARRAY.row)
        .ratio(Contender.MPI_TCP.row, Contender.TCP.row)
        .ratio(Contender.GLOO.row, Contender.TCP.row)
        .ratio(Contender.SPARK.row, Contender.TCP.row)
        .print(heading);
    steal.print();
    return table;
  }

  /** Takes every size, since a new one can send the JIT compiler back to work. */
  private void warmUp(Contender contender, List<Long> sizes) {
    if (!warm.add(contender)) {
      return;
    }
    switch (contender) {
      case TENSOR, UNTOUCHED, ARRAY, TCP -> {
        for (int pass = 0; pass < 2; pass++) {
          ranksOf(contender).check(size, benchmarkOf(contender, sizes, 0)::compile);
        }
      }
      case SPARK -> treeAggregate(spark, 8, 100);
      case LIMIT, MPI, MPI_TCP, GLOO -> {}
    }
  }

  private DoubleSupplier timer(Contender contender, long bytes, int calls) {
    String rewrite = "rewrite=" + calls;
    return switch (contender) {
      case TENSOR, UNTOUCHED, ARRAY, TCP ->
          () ->
              microseconds(ranksOf(contender), size, benchmarkOf(contender, List.of(bytes), calls));
      case LIMIT -> () -> limit.microseconds(rewrite, bytes);
      case MPI -> bestOfMpi("vader", rewrite, bytes);
      case MPI_TCP -> bestOfMpi("tcp", rewrite, bytes);
      case GLOO -> bestOfGloo(rewrite, bytes);
      case SPARK -> () -> treeAggregate(spark, bytes, 3);
    };
  }

  private Ranks ranksOf(Contender contender) {
    String transport = contender == Contender.TCP ? "tcp" : "shm";
    return new SparkRanks(
        spark,
        Map.of("spark.gradring.backend", "host", "spark.gradring.host.transport", transport));
  }

  private static CollectiveBenchmark benchmarkOf(Contender contender, List<Long> sizes, int calls) {
    boolean onArray = contender == Contender.ARRAY;
    boolean rewrites = contender != Contender.UNTOUCHED;
    return new CollectiveBenchmark(
        BenchCollective.ALLREDUCE, DataType.FLOAT32, Op.SUM, onArray, rewrites, sizes, calls);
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
            .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
            .set("spark.kryo.registrator", BenchRegistrator.class.getName()));
  }

  static void compile(Ranks ranks, int size, Op op, boolean onArray) {
    ranks.check(size, backToBack(op, onArray, WARM_UP_SIZES)::compile);
  }

  /** With calls back to back, as nccl-tests makes them. */
  static double gradring(Ranks ranks, int size, Op op, boolean onArray, long bytes) {
    return microseconds(ranks, size, backToBack(op, onArray, List.of(bytes)));
  }

  private static CollectiveBenchmark backToBack(Op op, boolean onArray, List<Long> sizes) {
    return new CollectiveBenchmark(
        BenchCollective.ALLREDUCE, DataType.FLOAT32, op, onArray, false, sizes, 0);
  }

  private static double microseconds(Ranks ranks, int size, CollectiveBenchmark benchmark) {
    CollectiveBenchmark.Measurement row = ranks.run(size, benchmark::run).get(0).results().get(0);
    if (row.wrong() > 0) {
      throw new AssertionError(row);
    }
    return row.microseconds();
  }

  private DoubleSupplier bestOfMpi(String transport, String rewrite, long bytes) {
    return best(
        IntStream.of(0, 3, 4, 5, 6)
            .<DoubleSupplier>mapToObj(
                algorithm ->
                    () -> mpi.underMpi(size, transport, algorithm).microseconds(rewrite, bytes))
            .toList());
  }

  private DoubleSupplier bestOfGloo(String rewrite, long bytes) {
    if (gloo == null) {
      gloo = Peer.compile("c++", "gloo.cc", "-lgloo", "-pthread");
    }
    Peer peer = gloo;
    DoubleSupplier standard = () -> peer.microseconds("default", emptyFolder(), rewrite, bytes);
    DoubleSupplier polling = () -> peer.microseconds("polling", emptyFolder(), rewrite, bytes);
    // Its polling ring can hang once a message outgrows the sockets' buffers.
    return bytes > 1 << 20 ? standard : best(List.of(standard, polling));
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
