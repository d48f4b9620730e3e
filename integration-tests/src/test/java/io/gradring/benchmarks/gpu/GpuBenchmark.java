package io.gradring.benchmarks.gpu;

import io.gradring.Backend;
import io.gradring.benchmarks.Table;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.Settings;
import io.gradring.spi.Prerequisite;
import io.gradring.spi.Prerequisite.Kind;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.spark.Sessions;
import io.gradring.testing.spark.SparkRanks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.DoubleSupplier;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Runs the parts of {@code benchmark gpu} that this host has the means for. */
public final class GpuBenchmark {
  /**
   * The simulation's speed says nothing of a GPU's, so there sizes are tiny and no time is shown.
   */
  static final boolean SIMULATED = Simulation.isActive();

  static final int ROUNDS =
      SIMULATED ? 1 : Integer.parseInt(System.getenv().getOrDefault("ROUNDS", "5"));
  static final List<String> PARTS =
      List.of(
          "perceptron", "dense", "sparse", "kmeans", "glm", "tuning", "trees", "ddp", "allreduce");
  static final String GRADRING = "Gradring";
  static final Map<String, String> ON_NCCL = Map.of("spark.gradring.backend", "nccl");

  private GpuBenchmark() {}

  /** Runs all parts if none is named. One that fails does not stop the others. */
  public static void run(List<String> named) {
    if (!PARTS.containsAll(named)) {
      throw new IllegalArgumentException("Cannot run " + named + ": the parts are " + PARTS);
    }
    if (SIMULATED) {
      System.out.println(
          "This is a SIMULATION of a GPU. It checks that the benchmark works, on tiny sizes, and"
              + " shows no times.");
    }
    Map<Kind, Prerequisite> stack = inspect();
    for (Prerequisite found : stack.values()) {
      if (found.present()) {
        System.out.println("Found " + found.text());
      }
    }
    List<String> failed = new ArrayList<>();
    for (String part : named.isEmpty() ? PARTS : named) {
      System.out.println("\n## " + part + "\n");
      Optional<String> missing = whatIsMissing(stack, part);
      if (missing.isPresent()) {
        skip(part, missing.get());
        continue;
      }
      try {
        runPart(part, stack);
      } catch (IOException | RuntimeException | AssertionError failure) {
        System.out.println("FAILED " + part + ": " + failure.getMessage());
        failure.printStackTrace();
        failed.add(part);
      }
    }
    if (!failed.isEmpty()) {
      throw new IllegalStateException("These parts failed: " + failed);
    }
  }

  static void skip(String what, String why) {
    System.out.println("Skipped " + what + ": " + why);
  }

  /** Adds a column, after a round that is not counted. */
  static void measure(Table table, String column, Map<String, DoubleSupplier> contenders) {
    new Table().measure(column + ", to warm up", SIMULATED ? 0 : 1, contenders);
    table.measure(column, ROUNDS, contenders);
  }

  /** Prints the table under its caption or, in a simulation, only who ran. */
  static void show(Table table, String unit, String caption) {
    if (SIMULATED) {
      System.out.println("Ran and checked: " + String.join(", ", table.rows()));
    } else {
      System.out.println(caption + "\n");
      table.print(unit);
    }
  }

  private static void runPart(String part, Map<Kind, Prerequisite> stack) throws IOException {
    switch (part) {
      case "perceptron" -> onOneGpu(PerceptronComparison::run);
      case "dense" -> onOneGpu(LogisticComparison::dense);
      case "sparse" -> onOneGpu(LogisticComparison::sparse);
      case "kmeans" -> onOneGpu(KMeansComparison::run);
      case "glm" -> onOneGpu(LinearFitComparison::glm);
      case "tuning" -> onOneGpu(LinearFitComparison::tuning);
      case "trees" -> TreesOnGpu.run();
      case "ddp" -> DdpComparison.run();
      default -> QueuedAllReduce.run(folderOf(stack.get(Kind.COLLECTIVES)));
    }
  }

  /** The worker is a thread of this JVM, so what it prints is seen. */
  private static void onOneGpu(Ranks.Check comparison) throws IOException {
    try (SparkSession spark = Sessions.start(Sessions.local(1))) {
      new SparkRanks(spark, ON_NCCL).check(1, comparison);
    }
  }

  private static Optional<String> whatIsMissing(Map<Kind, Prerequisite> stack, String part) {
    if (Backends.visibleGpus() == 0) {
      return Optional.of("no GPU: " + stack.get(Kind.DRIVER).text());
    } else if (!stack.get(Kind.COLLECTIVES).present()) {
      return Optional.of(stack.get(Kind.COLLECTIVES).text());
    } else if (!stack.get(Kind.BLAS).present() && !List.of("ddp", "allreduce").contains(part)) {
      return Optional.of(stack.get(Kind.BLAS).text());
    }
    return Optional.empty();
  }

  private static Map<Kind, Prerequisite> inspect() {
    Map<Kind, Prerequisite> found = new TreeMap<>();
    Backends.provider(Backend.NCCL, Settings.of(new SparkConf(false)), "")
        .inspect()
        .forEach(each -> found.put(each.kind(), each));
    return found;
  }

  private static Path folderOf(Prerequisite library) {
    return Path.of(library.text().split(" at ", 2)[1]).getParent();
  }
}
