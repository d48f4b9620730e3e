package io.gradring.python;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Python workers, on the oldest and the newest PyTorch. Their tests are in python/workers. */
@Timeout(value = 16, unit = TimeUnit.MINUTES)
class PythonWorkersIT {

  private static final String PAIRS =
      """
      SPARK_3_5_SCALA_2_12, torch-2.1
      SPARK_4_1, torch-newest
      """;
  private static final Path TESTS = Project.path("integration-tests/src/test/python/workers");
  private static final String GPU_PREFIX = "test_gpu_";

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource(textBlock = PAIRS)
  void inALocalSession(Distribution spark, String torch) throws IOException {
    runModules(
        spark, torch, Map.of(), name -> name.startsWith("test_") && !name.startsWith(GPU_PREFIX));
  }

  /** The cases of {@code bin/gpu-suite --python}, which need a session of their own. */
  @ParameterizedTest
  @CsvSource(textBlock = PAIRS)
  void onStandInGpus(Distribution spark, String torch) throws IOException {
    runModules(spark, torch, Map.of(), name -> name.startsWith(GPU_PREFIX));
  }

  /** The JVM sees the simulated GPUs, and so gives them out unasked. */
  @Test
  void underALocalMasterWithGpus() throws IOException {
    assumeTrue(Simulation.isActive(), "needs the simulated CUDA libraries");
    Map<String, String> simulated = Map.of("LD_LIBRARY_PATH", System.getenv("LD_LIBRARY_PATH"));
    runModules(Distribution.SPARK_4_1, "torch-newest", simulated, "on_local_gpus"::equals);
  }

  /** In a network namespace of its own, whose traffic it captures. */
  @Test
  void underSparksEncryption() throws IOException {
    Needs.that(Command.run("unshare", "--net", "--pid", "--fork", "true").status() == 0, "root");
    String[] apart = {"unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"};
    runModules(Distribution.SPARK_4_1, "torch-newest", Map.of(), "on_two_hosts"::equals, apart);
  }

  @Test
  void onExecutorsThatAreKilledAndFrozen() throws IOException {
    runModules(Distribution.SPARK_4_1, "torch-newest", Map.of(), "on_lost_executors"::equals);
  }

  @Test
  void underMlflow() throws IOException {
    Map<String, String> offline = Map.of("MLFLOW_DISABLE_TELEMETRY", "true");
    runModules(Distribution.SPARK_4_1, "torch-client", offline, "with_mlflow"::equals);
  }

  private void runModules(
      Distribution spark,
      String torch,
      Map<String, String> variables,
      Predicate<String> chosen,
      String... wrapper)
      throws IOException {
    Map<String, String> environment = environment(spark, torch);
    environment.putAll(variables);
    try (Stream<Path> libraries = Files.list(spark.home().resolve("python/lib"))) {
      environment.put(
          "PYTHONPATH",
          Stream.concat(Stream.of(Project.jar(), TESTS), libraries)
              .map(Path::toString)
              .collect(Collectors.joining(File.pathSeparator)));
    }
    List<String> line = new ArrayList<>(List.of(wrapper));
    line.addAll(List.of(python(torch), "-m", "unittest", "-v"));
    try (Stream<Path> files = Files.list(TESTS)) {
      files
          .map(file -> file.getFileName().toString().replaceFirst("\\.py$", ""))
          .filter(chosen)
          .sorted()
          .forEach(line::add);
    }
    Command.run(
            Command.in(folder, line.toArray(String[]::new)), environment, Duration.ofMinutes(15))
        .unittestOutput();
  }

  @ParameterizedTest
  @CsvSource(textBlock = PAIRS)
  void onExecutorsUnderDynamicAllocation(Distribution spark, String torch) {
    String jar = Project.jar().toString();
    Command.run(
            Command.in(
                folder,
                spark.program("spark-submit"),
                "--jars",
                jar,
                "--py-files",
                jar,
                TESTS.resolve("on_executors.py").toString()),
            environment(spark, torch),
            Duration.ofMinutes(8))
        .unittestOutput();
  }

  private static Map<String, String> environment(Distribution spark, String torch) {
    Map<String, String> environment = spark.environment();
    environment.put("PYSPARK_PYTHON", python(torch));
    environment.put("GRADRING_JAR", Project.jar().toString());
    environment.put("GLOO_SOCKET_IFNAME", "lo");
    environment.put("HF_HUB_OFFLINE", "1");
    environment.put("HF_HUB_DISABLE_TELEMETRY", "1");
    return environment;
  }

  private static String python(String torch) {
    return Tools.path(torch + "/bin/python").toString();
  }
}
