package io.gradring.transport;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.examples.OwnGpuBuffers;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.testing.spark.TwoHosts;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Hosts of the test's own making, in Linux's namespaces. */
@Tag("slow")
class NamespacesIT {

  @TempDir Path folder;

  /** Two hosts with one name and one kernel, joined by a cable, each with two ranks. */
  @Test
  void aStandaloneClusterReducesBetweenHosts() throws IOException {
    Tools.need();
    try (TwoHosts hosts = new TwoHosts()) {
      hosts.startCluster(2, folder);
      Command bench =
          Command.run(
              hosts.java(
                  0,
                  "io.gradring.cli.Main",
                  "bench",
                  "--master=" + TwoHosts.MASTER,
                  "--workers=4",
                  "--json",
                  "-e",
                  "16m",
                  "-f",
                  "128",
                  "--iters=1",
                  "--conf=spark.executor.extraClassPath=" + Project.classPath()),
              Map.of("GRADRING_LOG", "info"));
      assertThat(bench.json().get("results"))
          .extracting(row -> row.get("wrong").asLong())
          .containsExactly(0L, 0L, 0L, 0L);
      assertThat(bench.err()).contains("shared memory and TCP");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"size=64m", "ro"})
  void sharesMemoryWhateverDevShmIs(String mountOptions) {
    Needs.bridge();
    List<String> line =
        Command.withMount(
            mountOptions,
            "/dev/shm",
            Command.java(Project.classPath(), NamespacesIT.class.getName()));
    assertThat(Command.run(line, Map.of()).output()).isEqualToIgnoringNewLines("[3, 3]");
  }

  @Test
  void runsOnGpusWhereTheTemporaryFolderIsNoexec() throws IOException {
    Simulation.need();
    Path temporary = Files.createDirectory(folder.resolve("tmp"));
    Path work = Files.createDirectory(folder.resolve("work"));
    List<String> job =
        Command.java(
            Project.classPath() + File.pathSeparator + Project.examples(),
            "-Djava.io.tmpdir=" + temporary,
            "-Dspark.master=local[2]",
            "-Dspark.ui.enabled=false",
            OwnGpuBuffers.class.getName());
    Command run =
        Command.run(
            Command.withMount(
                "noexec", temporary.toString(), Command.in(work, job.toArray(String[]::new))),
            Map.of());
    assertThat(run.output()).contains("The sum is [2.0, 1.0]");
    assertThat(work).isEmptyDirectory();
  }

  /** Reduces 128 MiB on each of two ranks that must share memory. */
  public static void main(String[] arguments) {
    System.out.println(
        new ThreadRanks()
            .over(Transport.SHM, 0)
            .run(
                2,
                comm -> {
                  Tensor tensor = comm.tensor(DataType.INT32, 32 << 20);
                  int[] last = {comm.rank() + 1};
                  tensor.slice(tensor.count() - 1, 1).copyFrom(last);
                  comm.allReduce(tensor, Op.SUM);
                  tensor.slice(tensor.count() - 1, 1).copyTo(last);
                  return last[0];
                }));
  }
}
