package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Daemons;
import io.gradring.testing.Eventually;
import io.gradring.testing.Manual;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/**
 * A master and two workers, each with an address and a simulated GPU of its own, through a
 * distribution's own programs.
 */
final class StandaloneCluster implements AutoCloseable {
  static final String PAGE = "docs/clusters.md";

  private final Daemons daemons = new Daemons();
  private final Desk desk;
  private final Path folder;
  private final int port = Desk.freePort();

  StandaloneCluster(Desk desk) throws IOException {
    this.desk = desk;
    this.folder = desk.folder();
  }

  String master() {
    return "spark://127.0.0.1:" + port;
  }

  void start(int coresOfWorker) throws IOException {
    Files.writeString(
        folder.resolve("spark-defaults.conf"),
        Manual.blocks(PAGE, "properties").get(0).replace("/opt/gradring", folder.toString())
            + "spark.master.rest.enabled false\nspark.deploy.maxExecutorRetries -1\n");
    start("master.Master", 0, "--host", "127.0.0.1", "--port", Integer.toString(port));
    awaitLog("ALIVE", 1);
    for (int worker = 0; worker < 2; worker++) {
      start(
          "worker.Worker",
          worker,
          "--host",
          "127.0.0." + (worker + 1),
          "--cores",
          Integer.toString(coresOfWorker),
          "--memory",
          "4g",
          "--work-dir",
          "work" + worker,
          master());
    }
    awaitLog("Successfully registered with master", 2);
  }

  @Override
  public void close() {
    daemons.close();
  }

  private void start(String daemon, int gpu, String... arguments) throws IOException {
    Stream<String> common =
        Stream.of(
            desk.spark().program("spark-class"),
            "org.apache.spark.deploy." + daemon,
            "--webui-port",
            "0",
            "--properties-file",
            "spark-defaults.conf");
    daemons.start(
        Command.in(folder, Stream.concat(common, Stream.of(arguments)).toArray(String[]::new)),
        desk.withSimulatedGpu(Integer.toString(gpu)),
        folder.resolve("daemons.log"));
  }

  private void awaitLog(String text, int times) {
    Eventually.holds(
        () -> {
          String log = Manual.read(folder.resolve("daemons.log"));
          assertThat(log.lines().filter(line -> line.contains(text))).as("%s", log).hasSize(times);
        });
  }
}
