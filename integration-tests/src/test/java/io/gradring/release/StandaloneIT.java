package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.examples.LineFit;
import io.gradring.examples.OwnGpuBuffers;
import io.gradring.testing.Command;
import io.gradring.testing.Daemons;
import io.gradring.testing.Eventually;
import io.gradring.testing.Manual;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.spark.Distribution;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The one jar on a master and two workers, through each distribution's own programs. */
class StandaloneIT {
  private static final String PAGE = "docs/standalone.md";

  @TempDir Path folder;
  private final Daemons daemons = new Daemons();
  private Desk desk;
  private String master;

  @AfterEach
  void stopCluster() {
    daemons.close();
  }

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_12", "SPARK_4_1"})
  void runsInClientModeOnGpusAndInClusterModeAsAPackage(Distribution spark) throws IOException {
    startCluster(spark);
    tourInClientMode();
    followThePageForGpus();
    fitALineInClusterModeAsAPackage();
  }

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_13", "SPARK_4_3"})
  void runsInClientMode(Distribution spark) throws IOException {
    startCluster(spark);
    tourInClientMode();
  }

  private void tourInClientMode() {
    desk.packJob(Tour.class, Project.jarOf(Tour.class));
    Command tour =
        desk.type(
            """
            spark-submit --master %s --jars gradring-*.jar,%s --total-executor-cores 2 \
              --conf spark.plugins=io.gradring.plugin.GradringPlugin \
              --conf spark.serializer=org.apache.spark.serializer.KryoSerializer \
              --conf spark.kryo.registrator=io.gradring.spark.GradringRegistrator \
              --conf spark.ui.port=0 your-job.jar '%s' "$PWD/scratch"
            """
                .formatted(master, Project.jarOf(Assertions.class), StoredIT.FIRST_RELEASE));
    assertThat(tour.output())
        .contains("Toured on Java " + desk.spark().java + " and Spark " + desk.spark().version());
  }

  private void followThePageForGpus() {
    desk.packJob(OwnGpuBuffers.class, Project.path("examples/target/classes"));
    String command =
        Manual.blocks(PAGE, "sh")
            .get(0)
            .replace("spark://master:7077", master)
            .replace("eth0", "lo");
    Command job = desk.type(command);
    assertThat(job.output()).contains("The sum is [2.0, 1.0]");
    if (desk.spark().version().equals("3.5")) {
      assertThat(desk.type(command.replace("--conf spark.executor.cores=4", "")).err())
          .contains("Cannot give each worker a GPU of its own");
    }
  }

  private void fitALineInClusterModeAsAPackage() throws IOException {
    String version = Project.version();
    Path artifact =
        Files.createDirectories(folder.resolve("repository/io/gradring/gradring/" + version));
    for (Path file : List.of(Project.jar(), Project.besideJar(".pom"))) {
      Files.copy(file, artifact.resolve(file.getFileName()));
    }
    desk.packJob(LineFit.class, Project.path("examples/target/classes"));
    desk.type(
            """
            spark-submit --master %s --deploy-mode cluster --packages io.gradring:gradring:%s %s \
              --total-executor-cores 2 --conf spark.master.rest.enabled=false %s \
              --conf spark.plugins=io.gradring.plugin.GradringPlugin "$PWD/your-job.jar"
            """
                .formatted(
                    master,
                    version,
                    desk.ivyFor(folder.resolve("repository")),
                    desk.spark().version().equals("3.5")
                        ? "--driver-java-options '@" + Project.path("bin/spark-jvm.options") + "'"
                        : ""))
        .output();
    Eventually.holds(
        () ->
            assertThat(desk.type("sleep 1; tail -n 30 work*/driver-*/std*").out())
                .contains("y = 3.000 x -1.000"));
  }

  private void startCluster(Distribution spark) throws IOException {
    Tools.need();
    Needs.simulatedGpus();
    desk = Desk.at(folder, spark);
    int port = Desk.freePort();
    master = "spark://127.0.0.1:" + port;
    Files.writeString(
        folder.resolve("spark-defaults.conf"),
        Manual.blocks(PAGE, "properties").get(0).replace("/opt/gradring", folder.toString())
            + "spark.master.rest.enabled false\n");
    start("master.Master", 0, "--host", "127.0.0.1", "--port", Integer.toString(port));
    awaitLog("ALIVE", 1);
    for (int worker = 0; worker < 2; worker++) {
      start(
          "worker.Worker",
          worker,
          "--cores",
          "4",
          "--memory",
          "4g",
          "--work-dir",
          "work" + worker,
          master);
    }
    awaitLog("Successfully registered with master", 2);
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
