package io.gradring.benchmarks;

import java.nio.file.Path;
import java.util.Optional;

/** The entry point of bin/benchmark. */
public final class Benchmarks {
  private Benchmarks() {}

  public static void main(String[] arguments) throws Exception {
    Optional<Path> file =
        arguments.length > 1 ? Optional.of(Path.of(arguments[1])) : Optional.empty();
    switch (arguments.length == 0 ? "" : arguments[0]) {
      case "allreduce" -> AllReduceComparison.run(file);
      case "crowded" -> AllReduceComparison.crowded();
      case "nccl" -> AllReduceComparison.nccl();
      case "switches" -> SwitchPoints.run();
      case "products" -> ProductComparison.run();
      case "training" ->
          RunTimes.training(
              file.orElseThrow(
                  () -> new IllegalArgumentException("training needs Fashion-MNIST's folder")));
      case "start" -> RunTimes.start();
      default -> {
        System.err.println(
            "Usage: benchmark allreduce|crowded|switches|products|training|start|nccl");
        System.exit(2);
      }
    }
  }
}
