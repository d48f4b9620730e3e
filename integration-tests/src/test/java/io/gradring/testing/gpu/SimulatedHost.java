package io.gradring.testing.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The simulated hosts besides the usual one. A process has one kind, so each needs a new JVM. */
public enum SimulatedHost {
  /** HIP, RCCL, hipRTC and hipBLAS of ROCm 6.3, with wavefronts of 64 lanes. */
  AMD("amd"),
  /** A driver with only CUDA 10.2's symbols, NCCL 2.4.8 and cuBLAS 10. */
  CUDA_10_2("cuda-10.2");

  private final String folder;

  SimulatedHost(String folder) {
    this.folder = folder;
  }

  public String libraries() {
    return Project.simulated(folder).toString();
  }

  /** Runs a JVM with these arguments, and returns all that it printed. It must succeed. */
  public String java(Map<String, String> variables, String... arguments) {
    Simulation.need();
    Map<String, String> environment = new HashMap<>(Map.of("LD_LIBRARY_PATH", libraries()));
    environment.putAll(variables);
    List<String> line = Command.java(Project.classPath(), arguments);
    Command command = Command.run(line, environment, Duration.ofMinutes(10));
    assertThat(command.err()).doesNotContain("Simulated GPU violation");
    return command.output() + command.err();
  }

  /** Runs the tests that JUnit's console launcher selects with these options. All must pass. */
  public void test(Map<String, String> variables, String... options) {
    List<String> arguments =
        new ArrayList<>(
            List.of(
                "-Dgradring.gpuSuite=true",
                "org.junit.platform.console.ConsoleLauncher",
                "execute",
                "--disable-banner",
                "--disable-ansi-colors",
                "--fail-if-no-tests"));
    arguments.addAll(List.of(options));
    assertThat(java(variables, arguments.toArray(String[]::new))).contains(" 0 tests aborted");
  }
}
