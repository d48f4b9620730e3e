package io.gradring.cli.train;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.testing.Command;
import io.gradring.testing.Eventually;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.gpu.Simulation;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** bin/gradring train, on executor JVMs. */
@Tag("slow")
class TrainCommandIT {
  private static final Path FASHION_MNIST = Path.of("/usr/share/datasets/fashion-mnist");
  private static final String HOST = "--conf=spark.gradring.backend=host";
  private static final String THREE = "--workers=3";
  private static final String IN_ONE_JVM = "--conf=spark.master=local[2]";

  @TempDir Path folder;

  @Test
  void passesEightySevenPercentOnFashionMnistWithItsDefaults() throws IOException {
    Tools.need();
    Command run =
        Command.run(
            Command.gradring(
                "train", "--data", FASHION_MNIST.toString(), "--workers", "2", "--json", HOST),
            Map.of());
    assertThat(run.json().get("testAccuracy").asDouble()).isGreaterThan(0.87);
    assertThat(run.err()).contains("epoch 40/40", "examples/s");
  }

  @Test
  void reportsTheWorkersThatSmallDataTook() throws IOException {
    String data = "--data=" + IdxFiles.write(folder.resolve("data"));
    List<String> line =
        Command.gradring(
            "train", data, "--epochs=1", "--json", HOST, "--conf=spark.master=local[8]");

    assertThat(Command.run(line, Map.of()).json().get("workers").asInt()).isOne();
  }

  /** The two applications also run at once on this host, and must not disturb each other. */
  @Test
  void ncclGivesTheHostsLossWithNoLeakAndNoGradientOnTheHostAndPlainSparkLoadsTheModel()
      throws IOException {
    Simulation.need();
    String data = "--data=" + IdxFiles.write(folder.resolve("data"));
    Path report = folder.resolve("report");
    CompletableFuture<Command> host =
        CompletableFuture.supplyAsync(
            () -> train(Map.of(), data, THREE, HOST, "--out=" + folder.resolve("model")));
    JsonNode onNccl =
        train(
                Map.of("SIMULATED_REPORT", report.toString()),
                data,
                THREE,
                "--conf=spark.gradring.backend=nccl")
            .json();
    JsonNode onHost = host.join().json();
    assertThat(onNccl.get("backend").asText()).isEqualTo("NCCL");
    assertThat(onNccl.get("loss").asDouble())
        .isCloseTo(onHost.get("loss").asDouble(), within(1e-5));
    assertThat(onHost.get("testAccuracy").asDouble()).isGreaterThan(0.6);

    long weightBytes = 4 * (37 * 128 + 129 * 6);
    // For the check of the features' scale. So few rows are all in it.
    long sampleBytes = 4 * 36 * 1001;
    List<Map<String, Long>> executors =
        Files.readAllLines(report).stream().map(TrainCommandIT::counters).toList();
    assertThat(executors)
        .hasSize(3)
        .allSatisfy(
            counters -> {
              assertThat(counters)
                  .containsEntry("live_resources", 0L)
                  .containsEntry("live_bytes", 0L)
                  .containsEntry("violations", 0L);
              assertThat(counters.get("gemms")).isGreaterThan(500);
            });
    assertThat(executors.stream().mapToLong(counters -> counters.get("bytes_to_host")).sum())
        .as("the final weights and a sample of the rows, once, and two scalars an epoch")
        .isBetween(weightBytes + sampleBytes, weightBytes + sampleBytes + 3 * 20 * 16 + 2000);

    String plainSpark = Project.sparkJars() + File.pathSeparator + Project.testClasses();
    String loss =
        Command.run(
                Command.java(
                    plainSpark,
                    PlainSparkScore.class.getName(),
                    folder.resolve("model").toString()),
                Map.of())
            .output();
    assertThat(Double.parseDouble(loss)).isCloseTo(onHost.get("testLoss").asDouble(), within(1e-5));
  }

  @Test
  void endsWithTheSameBitsAfterAnExecutorIsKilled() throws IOException {
    Needs.bridge();
    String data = "--data=" + IdxFiles.write(folder.resolve("data"));
    Path alone = folder.resolve("alone");
    Path killed = folder.resolve("killed");
    CompletableFuture<Command> undisturbed =
        CompletableFuture.supplyAsync(
            () ->
                train(
                    Map.of(),
                    data,
                    HOST,
                    IN_ONE_JVM,
                    "--checkpoint=" + alone,
                    "--checkpoint-every=1"),
            task -> new Thread(task).start());
    String mark = "-Dvictim=" + killed;
    CompletableFuture<Command> disturbed =
        CompletableFuture.supplyAsync(
            () ->
                train(
                    Map.of(),
                    data,
                    HOST,
                    "--checkpoint=" + killed,
                    "--checkpoint-every=1",
                    "--conf=spark.executor.extraJavaOptions=" + mark),
            task -> new Thread(task).start());
    Eventually.holds(
        () ->
            assertThat(fitFolder(killed).toFile().list())
                .isNotNull()
                .anyMatch(name -> name.compareTo("step-000000000011") > 0));
    ProcessHandle.current()
        .descendants()
        .filter(
            child ->
                child.info().arguments().stream().flatMap(Arrays::stream).anyMatch(mark::equals))
        .findFirst()
        .orElseThrow()
        .destroyForcibly();

    assertThat(disturbed.join().json().get("resumedAtStep").asInt()).isBetween(10, 79);
    assertThat(undisturbed.join().json().get("resumedAtStep").asInt()).isZero();
    assertThat(lastCheckpoint(killed)).hasSameBinaryContentAs(lastCheckpoint(alone));
  }

  private static Path fitFolder(Path checkpoints) {
    assertThat(checkpoints.toFile().list()).hasSize(1);
    return checkpoints.resolve(checkpoints.toFile().list()[0]);
  }

  private static Path lastCheckpoint(Path checkpoints) {
    Path folder = fitFolder(checkpoints);
    return folder
        .resolve(Arrays.stream(folder.toFile().list()).max(String::compareTo).orElseThrow())
        .resolve("shared.safetensors");
  }

  private static Command train(Map<String, String> environment, String... arguments) {
    List<String> line =
        new ArrayList<>(Command.gradring("train", "--epochs=20", "--batch-size=256", "--json"));
    line.addAll(List.of(arguments));
    if (!line.contains(THREE)) {
      line.add("--workers=2");
    }
    return Command.run(line, environment);
  }

  private static Map<String, Long> counters(String line) {
    return Arrays.stream(line.split(" "))
        .map(pair -> pair.split("=", 2))
        .collect(Collectors.toMap(pair -> pair[0], pair -> Long.parseLong(pair[1])));
  }
}
