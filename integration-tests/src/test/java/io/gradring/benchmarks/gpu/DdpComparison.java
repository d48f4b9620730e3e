package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.ROUNDS;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;

import io.gradring.benchmarks.Table;
import io.gradring.spark.conf.Backends;
import io.gradring.testing.Project;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PrimitiveIterator;
import java.util.function.Supplier;

/** A step of DistributedDataParallel in Python workers, beside PyTorch's own backend. */
final class DdpComparison {
  private static final List<String> NETWORKS =
      SIMULATED ? List.of("12-8-3") : List.of("784-128-10", "784-4096-4096-10");

  private DdpComparison() {}

  static void run() throws IOException {
    int ranks = SIMULATED ? 2 : Backends.visibleGpus();
    ProcessBuilder script =
        new ProcessBuilder(
            Project.path("bin/gpu-suite").toString(),
            "--python",
            Project.path("integration-tests/src/test/peers/torch_ddp.py").toString());
    script.environment().put("GRADRING_SKIP_BUILD", "1");
    try (TorchPeer driver = new TorchPeer(script)) {
      if (!driver.isPresent()) {
        return;
      }
      // Workers take seconds to start, so one run takes all the rounds, in the table's order.
      PrimitiveIterator.OfDouble seconds =
          Arrays.stream(driver.ask(ranks, ROUNDS, String.join(" ", NETWORKS))).iterator();
      Supplier<double[]> next =
          () -> NETWORKS.stream().mapToDouble(network -> 1e6 * seconds.nextDouble()).toArray();
      String plain = SIMULATED ? "Gloo" : "NCCL";
      Map<String, Supplier<double[]>> contenders = new LinkedHashMap<>();
      contenders.put(GRADRING, next);
      contenders.put(plain, next);
      Table table = new Table();
      table.measure(NETWORKS, ROUNDS, contenders);
      GpuBenchmark.show(
          table.ratio(GRADRING, plain),
          "µs a step",
          "Perceptrons with these layers, on "
              + (ranks == 1 ? "one GPU, which shows only what the calls cost." : ranks + " GPUs."));
    }
  }
}
