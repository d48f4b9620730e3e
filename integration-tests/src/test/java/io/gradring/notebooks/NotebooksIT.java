package io.gradring.notebooks;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.plugin.GradringPlugin;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.Project;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** PySpark, Jupyter and spark-shell, from the whole Spark distribution that PySpark is. */
class NotebooksIT {
  private static final String PYTHON = System.getenv("GRADRING_PYTHON");
  private static final String QUICK_START = "-XX:TieredStopAtLevel=1";

  @TempDir Path folder;
  private final Map<String, String> environment = new HashMap<>();
  private String sparkHome;

  @BeforeEach
  void findPySpark() {
    Needs.that(PYTHON != null, "GRADRING_PYTHON, a Python environment with pyspark and ipykernel");
    sparkHome =
        Command.run(
                PYTHON + "/bin/python",
                "-c",
                "import importlib.util as u;"
                    + " print(u.find_spec('pyspark').submodule_search_locations[0])")
            .output()
            .strip();
    environment.putAll(
        Map.of(
            "PATH",
            PYTHON + "/bin" + File.pathSeparator + System.getenv("PATH"),
            "JAVA_HOME",
            System.getProperty("java.home"),
            "SPARK_HOME",
            sparkHome,
            "PYSPARK_PYTHON",
            PYTHON + "/bin/python",
            "PYTHONDONTWRITEBYTECODE",
            "1",
            "LD_LIBRARY_PATH",
            ""));
  }

  @Test
  void thePackageInTheJarFollowsPySparksConventions() {
    String jar = Project.jar().toString();
    Command run =
        run(
            sparkHome + "/bin/spark-submit",
            "--master",
            "local[2]",
            "--driver-java-options",
            QUICK_START,
            "--jars",
            jar,
            "--py-files",
            jar,
            test("test_ml.py"));
    assertThat(run.output()).contains("Ran 4 tests");
  }

  @Test
  void theNotebookRunsFromTheWheelAndSurvivesAnInterrupt() throws IOException {
    Needs.that(
        Files.isDirectory(Path.of("/usr/share/datasets/fashion-mnist")),
        "Debian's dataset-fashion-mnist");
    run(Project.path("bin/wheel").toString()).output();
    String wheel = Project.jar().toString().replace(".jar", "-py3-none-any.whl");
    run(
            PYTHON + "/bin/python",
            "-m",
            "pip",
            "install",
            "--no-index",
            "--target",
            folder.resolve("site").toString(),
            wheel)
        .output();
    environment.put("PYTHONPATH", folder.resolve("site").toString());
    environment.put("NOTEBOOK", Project.path("examples/notebooks/fashion-mnist.ipynb").toString());
    Command run = run(PYTHON + "/bin/python", test("test_notebook.py"));
    assertThat(run.output() + run.err()).contains("Ran 1 test");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void workersFromAShellsCellsRunOnExecutors(boolean withPlugin) throws IOException {
    Path script = folder.resolve("script.scala");
    Files.writeString(
        script,
        Files.readString(Project.path("examples/notebooks/shell.scala"))
            + """
            println("Rows: " + Gradring.on(spark.range(10)).workers(2).run((comm: Communicator, rows: java.util.Iterator[java.lang.Long]) => rows.asScala.size))
            println("Ranks: " + Gradring.on[AnyRef](spark).run((comm: Communicator, none: java.util.Iterator[AnyRef]) => comm.rank))
            val clock = new java.util.Timer(true)
            Gradring.on(readings).run((comm: Communicator, rows: java.util.Iterator[Reading]) => clock.purge())
            """);
    Command shell =
        run(
            "sh",
            "-c",
            "exec \"$@\" < \"$0\"",
            script.toString(),
            sparkHome + "/bin/spark-shell",
            "--master",
            "local-cluster[2,1,1024]",
            "--driver-java-options",
            QUICK_START,
            "--jars",
            Project.jar().toString(),
            "--conf",
            "spark.executor.extraJavaOptions=" + QUICK_START,
            "--conf",
            "spark.plugins=" + (withPlugin ? GradringPlugin.class.getName() : ""));
    assertThat(shell.output())
        .contains(
            "The sum is 5050.0",
            "The sum of squares is 338350.0",
            "Rows: [5, 5]",
            "Ranks: [0, 1]",
            "Cannot send the worker",
            "name: clock");
  }

  private static String test(String name) {
    return Project.path("integration-tests/src/test/python/" + name).toString();
  }

  private Command run(String... line) {
    return Command.run(
        Stream.concat(Stream.of("env", "-C", folder.toString()), Stream.of(line)).toList(),
        environment);
  }
}
