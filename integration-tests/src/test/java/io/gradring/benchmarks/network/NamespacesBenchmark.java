package io.gradring.benchmarks.network;

import io.gradring.backend.host.StepCounter;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.signature.Collective;
import io.gradring.testing.Project;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.spark.Namespaces;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/** Each collective beside Open MPI's best, on eight hosts that are a millisecond apart. */
public final class NamespacesBenchmark {
  private static final int HOSTS = 8;
  private static final int DELAY_MICROSECONDS = 1000;
  private static final boolean QUICK = Boolean.getBoolean("quick");
  private static final int ROUNDS = Integer.getInteger("rounds", QUICK ? 1 : 3);
  private static final int SAMPLES = 41;
  private static final int COMPILING_SAMPLES = 100;
  private static final List<Integer> SIZES =
      QUICK
          ? List.of(8, 32 << 10, 1 << 20)
          : List.of(8, 1 << 10, 8 << 10, 32 << 10, 128 << 10, 1 << 20);

  /** The first and the last calibrate the cost model. */
  private static final List<Point> POINTS =
      Stream.concat(
              Stream.of(new Point(Collective.BARRIER, 0)),
              Stream.of(
                      Collective.ALL_REDUCE,
                      Collective.BROADCAST,
                      Collective.REDUCE,
                      Collective.ALL_GATHER,
                      Collective.REDUCE_SCATTER,
                      Collective.ALL_TO_ALL)
                  .flatMap(collective -> SIZES.stream().map(bytes -> new Point(collective, bytes))))
          .toList();

  private NamespacesBenchmark() {}

  public static void run() throws IOException, InterruptedException {
    Path folder = Files.createTempDirectory(Project.path("integration-tests/target"), "namespaces");
    try (Namespaces hosts = new Namespaces(HOSTS)) {
      connect(hosts, folder);
      hosts.startCluster(1, folder);
      String prefix = hosts.names().get(0).replace(Namespaces.address(0), "");
      List<String> driver =
          hosts.java(
              0,
              "-Dfile.encoding=UTF-8",
              "-Dquick=" + QUICK,
              "-Drounds=" + ROUNDS,
              NamespacesBenchmark.class.getName(),
              folder.toString(),
              prefix);
      Process process = new ProcessBuilder(driver).inheritIO().start();
      try {
        if (!process.waitFor(10L * ROUNDS, TimeUnit.MINUTES) || process.exitValue() != 0) {
          throw new IllegalStateException("The benchmark failed. Its logs are in " + folder);
        }
      } finally {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly();
      }
    }
  }

  /** The driver, on the first host. */
  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    OpenMpi mpi = new OpenMpi(folder, arguments[1], HOSTS);
    List<double[]> rounds = new ArrayList<>();
    String fit;
    try (SparkSession spark =
        Sessions.start(
            Sessions.executors(HOSTS)
                .setMaster(Namespaces.MASTER)
                .set("spark.gradring.backend", "host"))) {
      Ranks ranks = new SparkRanks(spark);
      measure(ranks, folder, COMPILING_SAMPLES);
      for (int round = 1; round <= ROUNDS; round++) {
        mpi.measure(POINTS, SAMPLES);
        rounds.add(measure(ranks, folder, 2 * SAMPLES));
        System.err.println("measured round " + round);
      }
      fit = FitCalls.describe(spark, HOSTS, folder);
    }
    print(
        IntStream.range(0, POINTS.size())
            .mapToDouble(i -> Table.median(rounds.stream().map(times -> times[i]).toList()))
            .toArray(),
        mpi);
    System.out.println(fit);
  }

  private static void connect(Namespaces hosts, Path folder) throws IOException {
    for (int host = 0; host < HOSTS; host++) {
      hosts.configure(host, "ip", "tuntap add cable mode tun vnet_hdr");
      hosts.configure(host, "ip", "link set cable mtu 65000 txqueuelen 4096");
    }
    hosts.bringUp();
    for (int host = 0; host < HOSTS; host++) {
      // Every kernel has Reno, and it does not pace by what earlier calls happened to send.
      hosts.configure(host, "ip", "route change " + Namespaces.SUBNET + " dev cable congctl reno");
    }
    List<String> relay = new ArrayList<>(Peer.compile("cc", "delay_relay.c").line());
    relay.addAll(List.of(Integer.toString(DELAY_MICROSECONDS), Namespaces.CABLE));
    relay.addAll(hosts.names());
    hosts.start(folder, relay);
  }

  /** The first pass opens the links, and sets the JIT compiler to work. */
  private static double[] measure(Ranks ranks, Path folder, int warmUpSamples) {
    String file = SharedStopwatch.newFile(folder, HOSTS);
    return ranks
        .run(
            HOSTS,
            comm -> {
              SharedStopwatch stopwatch = new SharedStopwatch(file, comm.rank(), comm.size());
              POINTS.forEach(point -> point.microseconds(comm, stopwatch, warmUpSamples));
              awaitCompiler();
              return POINTS.stream()
                  .mapToDouble(point -> point.microseconds(comm, stopwatch, SAMPLES))
                  .toArray();
            })
        .get(0);
  }

  /** Eight busy compilers would take the cores from the ranks. */
  private static void awaitCompiler() throws InterruptedException {
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    long before = -1;
    for (int waits = 0; waits < 10 && before != compiler.getTotalCompilationTime(); waits++) {
      before = compiler.getTotalCompilationTime();
      Thread.sleep(1000);
    }
  }

  private static void print(double[] times, OpenMpi mpi) {
    StepCounter counter =
        StepCounter.run(
            HOSTS, rank -> rank, POINTS.stream().map(point -> point.signature(HOSTS)).toList());
    int last = times.length - 1;
    CostModel model =
        CostModel.fit(
            DELAY_MICROSECONDS, counter.counts(0), times[0], counter.counts(last), times[last]);
    System.out.println(
        "| Collective | Size | Steps | Model, ms | Gradring, ms | Open MPI, ms | Its algorithm |"
            + " Open MPI / Gradring |");
    System.out.println("|---|--:|--:|--:|--:|--:|---|--:|");
    for (int i = 0; i < times.length; i++) {
      Point point = POINTS.get(i);
      Map.Entry<String, Double> best = mpi.best(point);
      System.out.printf(
          Locale.ROOT,
          "| %s | %s | %d | %.2f | %.2f | %.2f | %s | %.2f |%n",
          point.collective(),
          Table.size(point.bytes()),
          counter.counts(i).steps(),
          model.predict(counter.counts(i)) / 1e3,
          times[i] / 1e3,
          best.getValue() / 1e3,
          best.getKey(),
          best.getValue() / times[i]);
    }
    System.out.printf(
        Locale.ROOT,
        "%nThe model: %.0f µs a step, %.1f µs a message, %.2f µs a KiB.%n",
        model.perStep(),
        model.perMessage(),
        1024 * model.perByte());
  }
}
