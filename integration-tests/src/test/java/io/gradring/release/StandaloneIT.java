package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.examples.LineFit;
import io.gradring.examples.OwnGpuBuffers;
import io.gradring.testing.Command;
import io.gradring.testing.Eventually;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The one jar on a master and two workers, through each distribution's own programs. */
class StandaloneIT {

  @TempDir Path folder;
  private StandaloneCluster cluster;
  private Desk desk;
  private String master;

  @AfterEach
  void stopCluster() {
    if (cluster != null) {
      cluster.close();
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_12", "SPARK_4_1"})
  void runsInClientModeOnGpusAndInClusterModeAsAPackage(Distribution spark) throws IOException {
    startCluster(spark, 4);
    tourInClientMode();
    followThePageForGpus();
    fitALineInClusterModeAsAPackage();
  }

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_13", "SPARK_4_3"})
  void runsInClientMode(Distribution spark) throws IOException {
    startCluster(spark, 4);
    tourInClientMode();
  }

  /** {@code -Dfaults=48 -Dgradring.commandMinutes=20} is the long form. */
  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_12", "SPARK_4_1"})
  // After the command's own limit, which shows its output.
  @Timeout(value = 25, unit = TimeUnit.MINUTES)
  void runsUnderDynamicAllocation(Distribution spark) throws IOException {
    startCluster(spark, 2);
    Map<String, String> environment = desk.withSimulatedGpu("0");
    // Spark's jars come first, for their class archive.
    String classes =
        String.join(
            File.pathSeparator,
            spark.home() + "/jars/*",
            Project.jar().toString(),
            Project.testClasses());
    Command tour =
        Command.run(
            Command.in(
                folder,
                spark.program("spark-submit"),
                "--master",
                master,
                "--driver-class-path",
                classes,
                "--conf",
                "spark.executor.extraClassPath=" + classes,
                "--class",
                DynamicTour.class.getName(),
                Project.jar().toString(),
                folder.toString(),
                Long.toString(ProcessHandle.current().pid()),
                System.getProperty("faults", "4")),
            environment,
            Duration.ofMinutes(Long.getLong("gradring.commandMinutes", 10)));
    assertThat(tour.output())
        .contains("Toured under dynamic allocation on Spark " + spark.version());
    assertThat(tour.err())
        .containsPattern("uses no GPUs, although executor .* sees \\d")
        .contains("goes on with 4 of 9 workers");
    tour.out().lines().filter(line -> line.startsWith("Milliseconds")).forEach(System.out::println);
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
        Manual.blocks(StandaloneCluster.PAGE, "sh").get(0).replace("spark://master:7077", master);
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

  private void startCluster(Distribution spark, int coresOfWorker) throws IOException {
    Tools.need();
    Simulation.need();
    desk = Desk.at(folder, spark);
    cluster = new StandaloneCluster(desk);
    master = cluster.master();
    cluster.start(coresOfWorker);
  }
}
