package io.gradring.packaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.ThreadRanks;
import io.gradring.transport.MeshOptions.Transport;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Hosts of the test's own making, in Linux's namespaces. */
class NamespacesIT {
  private static final String CLASSES =
      String.join(
          File.pathSeparator, Project.jar().toString(), Project.testClasses(), Project.sparkJars());
  private static final List<String> ADDRESSES = List.of("198.18.0.1", "198.18.0.2");
  private static final String QUICK_START = "-XX:TieredStopAtLevel=1";

  @TempDir Path folder;

  /** Two hosts with one name and one kernel, joined by a cable, each with two ranks. */
  @Test
  void aStandaloneClusterReducesBetweenHosts() throws IOException {
    Needs.bridge();
    List<String> hosts =
        Stream.of("a", "b")
            .map(name -> "gradring-" + ProcessHandle.current().pid() + name)
            .toList();
    Needs.that(
        Command.exists("ip") && Command.run("ip", "netns", "add", hosts.get(0)).status() == 0,
        "iproute2, and the right to make network namespaces");
    List<Process> daemons = new ArrayList<>();
    try {
      Command.run("ip", "netns", "add", hosts.get(1)).output();
      Command.run(
              "ip",
              "-n",
              hosts.get(0),
              "link",
              "add",
              "cable",
              "type",
              "veth",
              "peer",
              "name",
              "cable",
              "netns",
              hosts.get(1))
          .output();
      String master = "spark://" + ADDRESSES.get(0) + ":7077";
      for (int host = 0; host < 2; host++) {
        for (String setUp :
            List.of(
                "address add " + ADDRESSES.get(host) + "/30 dev cable",
                "link set cable up",
                "link set lo up")) {
          Command.run(("ip -n " + hosts.get(host) + " " + setUp).split(" ")).output();
        }
      }
      daemons.add(
          start(
              inHost(
                  hosts, 0, "org.apache.spark.deploy.master.Master", "--host", ADDRESSES.get(0))));
      for (int host = 0; host < 2; host++) {
        daemons.add(
            start(
                inHost(
                    hosts,
                    host,
                    "org.apache.spark.deploy.worker.Worker",
                    "--cores",
                    "2",
                    "--memory",
                    "1g",
                    "--work-dir",
                    folder.resolve("work" + host).toString(),
                    master)));
      }
      Command bench =
          Command.run(
              inHost(
                  hosts,
                  0,
                  "io.gradring.cli.Main",
                  "bench",
                  "--master=" + master,
                  "--workers=4",
                  "--json",
                  "-e",
                  "16m",
                  "-f",
                  "128",
                  "--iters=1",
                  "--conf=spark.executor.extraClassPath=" + Project.jar(),
                  "--conf=spark.executor.extraJavaOptions=" + QUICK_START),
              Map.of("GRADRING_LOG", "info"));
      assertThat(bench.json().get("results"))
          .extracting(row -> row.get("wrong").asLong())
          .containsExactly(0L, 0L, 0L, 0L);
      assertThat(bench.err()).contains("shared memory and TCP");
    } finally {
      daemons.stream()
          .flatMap(daemon -> Stream.concat(daemon.descendants(), Stream.of(daemon.toHandle())))
          .toList()
          .forEach(ProcessHandle::destroyForcibly);
      hosts.forEach(host -> Command.run("ip", "netns", "delete", host));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"size=64m", "ro"})
  void sharesMemoryWhateverDevShmIs(String mountOptions) {
    Needs.bridge();
    Needs.that(
        Command.exists("unshare") && Command.run("unshare", "--mount", "true").status() == 0,
        "the right to make a mount namespace");
    List<String> line =
        new ArrayList<>(
            List.of(
                "unshare",
                "--mount",
                "sh",
                "-c",
                "mount -t tmpfs -o " + mountOptions + " none /dev/shm && exec \"$@\"",
                "sh"));
    line.addAll(Command.java(CLASSES, NamespacesIT.class.getName()));
    assertThat(Command.run(line, Map.of()).output()).isEqualToIgnoringNewLines("[3, 3]");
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

  private static List<String> inHost(List<String> hosts, int host, String... arguments) {
    List<String> line =
        new ArrayList<>(
            List.of(
                "ip",
                "netns",
                "exec",
                hosts.get(host),
                "env",
                "SPARK_LOCAL_IP=" + ADDRESSES.get(host),
                "SPARK_LOCAL_HOSTNAME=" + ADDRESSES.get(host)));
    line.addAll(Command.java(CLASSES, QUICK_START));
    line.addAll(List.of(arguments));
    return line;
  }

  private Process start(List<String> line) throws IOException {
    return new ProcessBuilder(line)
        .redirectErrorStream(true)
        .redirectOutput(ProcessBuilder.Redirect.appendTo(folder.resolve("daemons.log").toFile()))
        .start();
  }
}
