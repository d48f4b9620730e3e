package io.gradring.release;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.examples.OwnGpuBuffers;
import io.gradring.testing.Command;
import io.gradring.testing.Daemons;
import io.gradring.testing.Eventually;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Hadoop's own resource manager and node manager, on loopback. They count GPUs, and no more. */
class YarnIT {
  private static final Distribution SPARK = Distribution.SPARK_4_1;

  @TempDir Path folder;

  @Test
  void thePagesCommandRuns() throws IOException {
    Tools.need();
    Simulation.need();
    Desk desk = Desk.at(folder, SPARK);
    desk.packJob(OwnGpuBuffers.class, Project.path("examples/target/classes"));

    // In place of YARN's isolation, each of the two executors' containers sees another GPU.
    Map<String, String> environment = desk.withSimulatedGpu("${CONTAINER_ID: -1} % 2");
    Path conf = configure(environment.get("PATH"));
    Path log = folder.resolve("daemons.log");
    try (Daemons daemons = new Daemons()) {
      daemons.start(daemon("resourcemanager.ResourceManager", conf), environment, log);
      daemons.start(daemon("nodemanager.NodeManager", conf), environment, log);
      Eventually.holds(
          () -> assertThat(Manual.read(log)).contains("Registered with ResourceManager"));
      Command submit =
          desk.type(
              "export HADOOP_CONF_DIR=$PWD/conf SPARK_CONF_DIR=$PWD/conf; "
                  + Manual.blocks(StandaloneCluster.PAGE, "sh").get(1));
      assertThat(desk.type("tail -n 60 logs/*/*/std*").out()).contains("The sum is [2.0, 1.0]");
      assertThat(submit.output() + submit.err()).contains("final status: SUCCEEDED");
    }
  }

  private List<String> daemon(String name, Path conf) {
    return Command.java(
        String.join(
            File.pathSeparator,
            conf.toString(),
            Tools.path("yarn") + "/*",
            SPARK.home().resolve("jars") + "/*"),
        "-Dlog4j2.configurationFile=org/apache/spark/log4j2-defaults.properties",
        "org.apache.hadoop.yarn.server." + name);
  }

  private Path configure(String path) throws IOException {
    Path conf = Files.createDirectory(folder.resolve("conf"));
    Configuration site = new Configuration(false);
    for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
      site.set("yarn.resourcemanager." + service + "address", "127.0.0.1:" + Desk.freePort());
    }
    for (String service : List.of("", "localizer.", "webapp.")) {
      site.set("yarn.nodemanager." + service + "address", "127.0.0.1:" + Desk.freePort());
    }
    site.set("hadoop.tmp.dir", folder.resolve("hadoop").toString());
    site.set("yarn.nodemanager.log-dirs", folder.resolve("logs").toString());
    site.set(
        "yarn.nodemanager.env-whitelist",
        "JAVA_HOME,JAVA_TOOL_OPTIONS,LD_LIBRARY_PATH,SPARK_LOCAL_IP");
    site.set("yarn.nodemanager.resource.memory-mb", "32768");
    site.set("yarn.nodemanager.resource.cpu-vcores", "16");
    site.set("yarn.nodemanager.resource-type.yarn.io/gpu", "2");
    site.set("yarn.nodemanager.vmem-check-enabled", "false");
    site.set("yarn.nodemanager.disk-health-checker.enable", "false");
    site.set("yarn.resource-types", "yarn.io/gpu");
    site.set("yarn.scheduler.capacity.root.queues", "default");
    site.set("yarn.scheduler.capacity.root.default.capacity", "100");
    site.set(
        "yarn.scheduler.capacity.resource-calculator",
        "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator");
    for (String name :
        List.of("yarn-site", "capacity-scheduler", "resource-types", "node-resources")) {
      try (OutputStream file = Files.newOutputStream(conf.resolve(name + ".xml"))) {
        site.writeXml(file);
      }
    }
    Files.writeString(
        conf.resolve("spark-defaults.conf"),
        "spark.yarn.jars local:%s/jars/*\nspark.yarn.stagingDir %s\nspark.executorEnv.PATH %s\n"
            .formatted(SPARK.home(), folder.resolve("staging").toUri(), path));
    return conf;
  }
}
