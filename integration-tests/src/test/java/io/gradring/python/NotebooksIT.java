package io.gradring.python;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.plugin.GradringPlugin;
import io.gradring.testing.Command;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** PySpark, Jupyter and spark-shell, on whole distributions. */
class NotebooksIT {
  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource(names = {"SPARK_3_5_SCALA_2_12", "SPARK_4_1"})
  void thePackageInTheJarFollowsPySparksConventions(Distribution spark) throws IOException {
    String jar = Project.jar().toString();
    Map<String, String> environment = spark.environment();
    environment.put("SNIPPETS", String.join("", Manual.blocks("docs/mllib.md", "python")));
    environment.put("DRIVER_LOG", Files.createFile(folder.resolve("driver.log")).toString());
    Command run =
        run(
            environment,
            spark.program("spark-submit"),
            "--driver-java-options",
            logToFile(),
            "--master",
            "local[4]",
            "--jars",
            jar,
            "--py-files",
            jar,
            test("test_ml.py"));
    int written = 0;
    for (String file : List.of("test_ml.py", "test_pipeline.py", "test_tuning.py")) {
      written += StringUtils.countMatches(Files.readString(Path.of(test(file))), "def test_");
    }
    assertThat(run.unittestOutput()).contains("Ran " + written + " tests");
  }

  @Test
  void theNotebooksRunFromTheWheelAndSurviveAnInterrupt() throws IOException {
    Map<String, String> environment = Distribution.SPARK_4_1.environment();
    environment.put("PATH", Tools.path("python/bin") + File.pathSeparator + System.getenv("PATH"));
    run(environment, Project.path("bin/wheel").toString(), "--no-build-isolation").output();
    String site = folder.resolve("site").toString();
    String wheel = Project.besideJar("-py3-none-any.whl").toString();
    run(environment, Tools.python(), "-m", "pip", "install", "--no-index", "--target", site, wheel)
        .output();
    environment.put("PYTHONPATH", site);
    environment.put("NOTEBOOKS", Project.path("examples/notebooks").toString());
    runNotebook(environment, Tools.python(), "test_trains_draws_and_survives_an_interrupt");

    // The Python that has PyTorch has no PySpark of its own.
    try (Stream<Path> libraries = Files.list(Distribution.SPARK_4_1.home().resolve("python/lib"))) {
      libraries.forEach(
          library -> environment.merge("PYTHONPATH", File.pathSeparator + library, String::concat));
    }
    String python = Tools.path("torch-newest/bin/python").toString();
    environment.put("PYSPARK_PYTHON", python);
    runNotebook(environment, python, "test_pytorch_passes_90_percent");
  }

  @ParameterizedTest
  @CsvSource({"SPARK_3_5_SCALA_2_12, false", "SPARK_4_1, false", "SPARK_4_1, true"})
  void workersFromAShellsCellsRunOnExecutors(Distribution spark, boolean withPlugin)
      throws IOException {
    Path script = folder.resolve("script.scala");
    Files.writeString(
        script,
        Files.readString(Project.path("examples/notebooks/shell.scala"))
            + """
            println("Rows: " + Gradring.on(spark.range(10)).workers(2).run((comm: Communicator, rows: java.util.Iterator[java.lang.Long]) => rows.asScala.size))
            println("Ranks: " + Gradring.on[AnyRef](spark).run((comm: Communicator, none: java.util.Iterator[AnyRef]) => comm.rank))
            import io.gradring.ml.{BinaryClassificationEvaluator, LogisticRegression, Pipeline, PipelineModel}
            import org.apache.spark.ml.feature.{StringIndexer, VectorAssembler}
            val table = spark.range(20).selectExpr("id % 2 AS label", "string(id % 2) AS text")
            val stages = Array(new StringIndexer().setInputCol("text").setOutputCol("index"), new VectorAssembler().setInputCols(Array("index")).setOutputCol("features"), new LogisticRegression().setMaxIter(2))
            val fitted: PipelineModel = new Pipeline().setStages(stages).fit(table)
            println("AUC: " + new BinaryClassificationEvaluator().evaluate(fitted.transform(table)))
            val clock = new java.util.Timer(true)
            Gradring.on(readings).run((comm: Communicator, rows: java.util.Iterator[Reading]) => clock.purge())
            """);
    Command shell =
        run(
            spark.environment(),
            "sh",
            "-c",
            "exec \"$@\" < \"$0\"",
            script.toString(),
            spark.program("spark-shell"),
            "--master",
            "local-cluster[2,1,1024]",
            "--jars",
            Project.jar().toString(),
            "--conf",
            "spark.plugins=" + (withPlugin ? GradringPlugin.class.getName() : ""));
    assertThat(shell.output())
        .contains(
            "The sum is 5050.0",
            "The sum of squares is 338350.0",
            "Rows: [5, 5]",
            "Ranks: [0, 1]",
            "AUC: 1.0",
            "Cannot send the worker",
            "name: clock");
  }

  /** The option that sends Gradring's lines to the file that DRIVER_LOG names. */
  static String logToFile() {
    return "-Dlog4j2.configurationFile=" + test("log4j2.properties");
  }

  static String test(String name) {
    return Project.path("integration-tests/src/test/python/" + name).toString();
  }

  private void runNotebook(Map<String, String> environment, String python, String name) {
    Command run = run(environment, python, test("test_notebook.py"), "NotebookTest." + name);
    assertThat(run.unittestOutput()).contains("Ran 1 test");
  }

  private Command run(Map<String, String> environment, String... line) {
    return Command.run(Command.in(folder, line), environment);
  }
}
