package io.gradring.python;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Daemons;
import io.gradring.testing.Eventually;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real Spark Connect servers, and a Python client that has neither Java nor py4j. */
@Tag("slow")
class ConnectIT {
  private static final String BACKEND = "io.gradring.plugin.GradringMlBackend";
  private static final String TORCH = "torch-client";
  private static final Pattern STARTED = Pattern.compile("server started at: (\\S+)\\n");

  private record Server(String address, Path log) {}

  @TempDir Path folder;
  @AutoClose private final Daemons servers = new Daemons();

  @Test
  void aClientTrainsOnExecutorsAndAServerWithoutTheJarLoadsWhatItSaved() throws IOException {
    Distribution spark = Distribution.SPARK_4_1;
    Server withJar = startWithJar(spark, "local-cluster[2,1,1024]");
    runClient(spark, withJar, "WithTheJar");
    runClient(spark, withJar, TORCH, "test_connect_workers.py", List.of());

    Server withoutJar = start(spark, "local[1]");
    runClient(spark, withoutJar, "WithoutTheJar");
    assertThat(runJvmClient(spark, withoutJar.address()).lines())
        .hasSize(3)
        .allMatch(
            line -> line.matches("Cannot run .* from a Spark Connect client .*spark-submit.*"));
  }

  /** Its server differs in how it reads parameters. */
  @Test
  void theFirstSpark4ServesItsClient() throws IOException {
    Distribution spark = Distribution.SPARK_4_0_0;
    Server server = startWithJar(spark, "local[2]");
    runClient(spark, server, TORCH, "test_connect_workers.py", List.of("-k", "estimator"));
    runClient(
        spark,
        server,
        "WithTheJar.test_a_regression_has_mllibs_summary_and_takes_the_added_parameters",
        "WithTheJar.test_a_new_session_has_the_servers_backend_and_mllibs_default_seed");
  }

  private Server startWithJar(Distribution spark, String master) throws IOException {
    return start(
        spark,
        master,
        "--jars",
        Project.jar().toString(),
        "--conf",
        "spark.connect.ml.backend.classes=" + BACKEND);
  }

  /** Returns once the server listens. */
  private Server start(Distribution spark, String master, String... options) throws IOException {
    List<String> line = new ArrayList<>(Command.in(folder, spark.program("spark-submit")));
    Collections.addAll(line, "--master", master, "--driver-java-options", NotebooksIT.logToFile());
    for (String setting :
        List.of(
            "spark.connect.grpc.binding.address=127.0.0.1",
            // A port that is free now may be taken before the server binds it.
            "spark.connect.grpc.binding.port=0",
            "spark.sql.shuffle.partitions=2",
            "spark.ui.enabled=false")) {
      Collections.addAll(line, "--conf", setting);
    }
    Collections.addAll(line, options);
    Collections.addAll(
        line,
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        "spark-internal");
    Map<String, String> environment = spark.environment();
    Path log = Files.createTempFile(folder, "driver", ".log");
    Path output = Files.createTempFile(folder, "server", ".out");
    environment.put("PYSPARK_PYTHON", Tools.path(TORCH + "/bin/python").toString());
    environment.put("DRIVER_LOG", log.toString());
    servers.start(line, environment, output);
    Eventually.holds(
        () -> assertThat(Manual.read(log)).as(() -> Manual.read(output)).containsPattern(STARTED));
    String address = STARTED.matcher(Manual.read(log)).results().toList().get(0).group(1);
    return new Server("sc://" + address, log);
  }

  private void runClient(Distribution spark, Server server, String... tests) {
    runClient(spark, server, "python-without-py4j", "test_connect.py", List.of(tests));
  }

  private void runClient(
      Distribution spark, Server server, String python, String script, List<String> tests) {
    Path programs = Tools.path(python + "/bin");
    List<String> line =
        new ArrayList<>(
            Command.in(
                folder,
                "env",
                "-i",
                "PATH=" + programs,
                "PYTHONPATH="
                    + Tools.path("client-" + spark.version())
                    + File.pathSeparator
                    + Project.jar(),
                "SPARK_REMOTE=" + server.address(),
                "BACKEND=" + BACKEND,
                "DRIVER_LOG=" + server.log(),
                "SAVED=" + folder.resolve("saved"),
                "python",
                NotebooksIT.test(script)));
    line.addAll(tests);
    Command client = Command.run(line, Map.of());
    client.unittestOutput();
  }

  private static String runJvmClient(Distribution spark, String server) {
    String classPath =
        String.join(
            File.pathSeparator,
            Project.path("integration-tests/target/test-classes").toString(),
            Project.jar().toString(),
            spark.home() + "/jars/connect-repl/*",
            spark.home() + "/jars/*");
    return Command.run(Command.java(classPath, JvmClient.class.getName(), server), Map.of())
        .output();
  }
}
