package io.gradring.benchmarks.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.gradring.DataType;
import io.gradring.benchmarks.Benchmarks;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * The tiny form of {@code benchmark gpu}. PyTorch takes part if PYSPARK_PYTHON or python3 has it.
 */
@Tag("slow")
class GpuBenchmarkIT {
  @BeforeAll
  static void needsTheSimulation() {
    Simulation.need();
  }

  @Test
  void runsEveryPartOnTheSimulationAndShowsNoTime() {
    Command run = benchmark(Map.of("SIMULATED_GPUS", "1"));
    String output = run.output();
    assertThat(output).startsWith("This is a SIMULATION");
    for (String part : List.of("perceptron", "dense", "sparse", "kmeans", "glm", "tuning")) {
      assertThat(section(output, part))
          .contains("Ran and checked: Gradring")
          .containsPattern("Ran and checked: Gradring, PyTorch|Skipped PyTorch: \\S+");
    }
    assertThat(section(output, "trees")).contains("Ran and checked: Gradring, One core");
    assertThat(section(output, "dense")).contains(", Copy");
    assertThat(section(output, "allreduce").lines())
        .filteredOn("Ran and checked: Gradring, C loop"::equals)
        .hasSize(2);
    assertThat(output.lines())
        .allMatch(
            line -> line.matches("|(This is|Found|##|Beside|Skipped) .*|Ran and checked: \\D+"));
    assertThat(run.err()).doesNotContain("µs", "GB/s", "|");
  }

  @Test
  void skipsEveryPartWithNoGpu() {
    String output = benchmark(Map.of("SIMULATED_GPUS", "0")).output();
    for (String part : GpuBenchmark.PARTS) {
      assertThat(section(output, part)).contains("Skipped " + part + ": no GPU");
    }
  }

  @Test
  void refusesAPassThatDidNoWork() {
    LogisticProblem problem = LogisticProblem.dense(10, 1000);
    assertThatThrownBy(() -> problem.check("A side", DataType.FLOAT32, Math.log(2), 0))
        .hasMessageContaining("A side's loss");
  }

  private static Command benchmark(Map<String, String> environment) {
    return Command.run(
        Command.java(Project.classPath(), Benchmarks.class.getName(), "gpu"), environment);
  }

  private static String section(String output, String part) {
    assertThat(output).contains("## " + part);
    return output.split("## " + part, 2)[1].split("## ", 2)[0];
  }
}
