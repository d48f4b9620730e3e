package io.gradring.benchmarks;

import io.gradring.benchmarks.gpu.GpuBenchmark;
import io.gradring.benchmarks.host.Accuracies;
import io.gradring.benchmarks.host.AllReduceComparison;
import io.gradring.benchmarks.host.Growth;
import io.gradring.benchmarks.host.HorovodComparison;
import io.gradring.benchmarks.host.JobComparison;
import io.gradring.benchmarks.host.MllibComparison;
import io.gradring.benchmarks.host.ModellingComparison;
import io.gradring.benchmarks.host.MonitoringCost;
import io.gradring.benchmarks.host.ProductComparison;
import io.gradring.benchmarks.host.RunTimes;
import io.gradring.benchmarks.host.SlowLink;
import io.gradring.benchmarks.host.SwitchPoints;
import io.gradring.benchmarks.host.TreeComparison;
import io.gradring.benchmarks.network.NamespacesBenchmark;
import java.nio.file.Path;
import java.util.List;

/** The entry point of bin/benchmark. */
public final class Benchmarks {
  private Benchmarks() {}

  public static void main(String[] arguments) throws Exception {

    switch (arguments.length == 0 ? "" : arguments[0]) {
      case "allreduce" -> AllReduceComparison.run(List.of(arguments).subList(1, arguments.length));
      case "crowded" -> AllReduceComparison.crowded();
      case "nccl" -> AllReduceComparison.nccl();
      case "gpu" -> GpuBenchmark.run(List.of(arguments).subList(1, arguments.length));
      case "switches" -> SwitchPoints.run();
      case "products" -> ProductComparison.run();
      case "training" -> RunTimes.training(path(arguments, 1));
      case "horovod" -> new HorovodComparison(path(arguments, 1)).run();
      case "mllib" ->
          MllibComparison.run(
              path(arguments, 1),
              arguments.length > 2
                  ? List.of(arguments).subList(2, arguments.length)
                  : List.of("dense", "wide", "multinomial", "perceptron"));
      case "modelling" ->
          ModellingComparison.run(
              path(arguments, 1), List.of(arguments).subList(2, arguments.length));
      case "job" -> JobComparison.run(List.of(arguments).subList(1, arguments.length));
      case "trees" -> TreeComparison.run(List.of(arguments).subList(1, arguments.length));
      case "slots" -> MllibComparison.onManySlots();
      case "growth" ->
          Growth.run(
              arguments.length > 1
                  ? List.of(arguments).subList(1, arguments.length)
                  : List.of("logistic", "tuning", "kmeans", "pca", "glm", "forest", "boosting"));
      case "monitoring" -> MonitoringCost.run(path(arguments, 1));
      case "link" -> SlowLink.run();
      case "namespaces" -> NamespacesBenchmark.run();
      case "accuracy" -> Accuracies.run(path(arguments, 1), path(arguments, 2));
      case "start" -> RunTimes.start();
      default -> throw usage();
    }
  }

  private static Path path(String[] arguments, int place) {
    if (place >= arguments.length) {
      throw usage();
    }
    return Path.of(arguments[place]);
  }

  private static IllegalArgumentException usage() {
    return new IllegalArgumentException(
        "The head of bin/benchmark lists the benchmarks and their arguments");
  }
}
