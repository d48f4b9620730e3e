package io.gradring.release;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.cli.Flags;
import io.gradring.testing.Command;
import io.gradring.testing.Manual;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import io.gradring.testing.spark.Distribution;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The new jar against the last release's own, which .ci/install builds from its commit. */
class CompatibilityIT {
  private static final String RELEASED_PACKAGES =
      "io.gradring;io.gradring.djl;io.gradring.gradient;io.gradring.ml;io.gradring.plugin;io.gradring.spark";

  private static final String PROGRAM =
      """
      import io.gradring.*;
      import io.gradring.gradient.*;
      import io.gradring.ml.LogisticRegression;
      import io.gradring.spark.Gradring;
      import java.util.List;
      import org.apache.spark.ml.linalg.SQLDataTypes;
      import org.apache.spark.ml.linalg.Vectors;
      import org.apache.spark.sql.*;
      import org.apache.spark.sql.types.StructType;

      public class Old {
        public static void main(String[] arguments) {
          SparkSession spark = SparkSession.builder().master("local[2]")
              .config("spark.ui.enabled", false).config("spark.gradring.backend", "host")
              .getOrCreate();
          String folder = arguments[0];
          System.out.println("weights " + Gradring.on(spark).workers(2).run((comm, none) -> {
            GradientSync sync = GradientSync.on(comm).parameter("w", 1)
                .optimizer(Optimizer.sgd(0.5, 0)).build();
            Checkpoints checkpoints = Checkpoints.in(comm, folder).include("model", sync);
            checkpoints.restore();
            sync.begin(1);
            sync.gradient("w").copyFrom(new float[] {2 + 4 * comm.rank()});
            sync.readyAll();
            sync.end();
            checkpoints.save(sync.steps());
            float[] weight = new float[1];
            sync.weights().copyTo(weight);
            return weight[0];
          }));

          LogisticRegression estimator = new LogisticRegression().setNumWorkers(2).setRegParam(1);
          System.out.println(estimator.numWorkers().name() + " " + estimator.getNumWorkers());
          Dataset<Row> data = spark.createDataFrame(
              List.of(RowFactory.create(0.0, Vectors.dense(-1)), RowFactory.create(1.0, Vectors.dense(1))),
              new StructType().add("label", "double").add("features", SQLDataTypes.VectorType()));
          System.out.println("predicts " + estimator.fit(data).predict(Vectors.dense(3)));
          spark.stop();
        }
      }
      """;

  private static final String PYTHON_PROGRAM =
      """
      import os, sys
      import gradring
      from gradring.ml import LogisticRegression
      from pyspark.ml import Pipeline
      from pyspark.ml.linalg import Vectors
      from pyspark.sql import SparkSession

      spark = SparkSession.builder.config("spark.ui.enabled", False).getOrCreate()
      if not os.path.exists(sys.argv[1]):
          Pipeline(stages=[LogisticRegression(regParam=1, numWorkers=2)]).save(sys.argv[1])
      pipeline = Pipeline.load(sys.argv[1])
      data = spark.createDataFrame(
          [(0.0, Vectors.dense(-1)), (1.0, Vectors.dense(1))], ["label", "features"])
      model = pipeline.fit(data).stages[0]
      print(pipeline.getStages()[0].getNumWorkers(), f"{model.coefficients[0]:.4f}")
      print(gradring.doctor(spark, 2).healthy)
      """;

  @TempDir Path folder;

  @Test
  void japicmpFindsNoBreakInBinariesOrSources() {
    compare(released(), Project.jar()).output();
  }

  /** The control: a jar that lacks a class, or a method that estimators inherit, is a break. */
  @Test
  void japicmpFindsWhatIsRemoved() throws IOException {
    Path broken = Files.copy(Project.jar(), folder.resolve("broken.jar"));
    try (FileSystem jar = FileSystems.newFileSystem(broken)) {
      Files.delete(jar.getPath("io/gradring/ml/Portable.class"));
      Path params = jar.getPath("io/gradring/ml/param/SharedParams.class");
      Files.writeString(
          params,
          Files.readString(params, ISO_8859_1).replace("getPrecision", "gotPrecision"),
          ISO_8859_1);
    }
    Command comparison = compare(released(), broken);
    assertThat(comparison.status()).isNotZero();
    assertThat(comparison.out() + comparison.err()).contains("Portable", "getPrecision");
  }

  /** SettingsTest holds the table of settings equal to the code. */
  @Test
  void noSettingOrFlagIsGone() throws IOException {
    Stream<String> settings =
        Pattern.compile("(?m)(?<=^\\| `)spark\\.gradring\\.[^`]+")
            .matcher(Manual.read(Project.path("docs/settings.md")))
            .results()
            .map(MatchResult::group);
    List<String> today =
        Stream.concat(settings, Flags.all().map(flag -> "gradring " + flag).sorted()).toList();
    Files.write(Project.path("integration-tests/target/settings-and-flags.txt"), today);
    assertThat(today)
        .containsAll(
            Files.readAllLines(
                Project.path(
                    "integration-tests/src/test/resources/released-settings-and-flags.txt")));
  }

  @Test
  void aProgramCompiledAgainstTheReleaseGoesOnFromItsCheckpointOnTheNewJar() throws IOException {
    Path source = Files.writeString(folder.resolve("Old.java"), PROGRAM);
    Command.run(
            Path.of(System.getProperty("java.home"), "bin", "javac").toString(),
            "-proc:none",
            "-cp",
            classPath(released()),
            source.toString())
        .output();

    // Each run takes one step of 0.5 down a mean gradient of 4.
    assertThat(runProgram(released()))
        .contains("weights [-2.0, -2.0]", "numWorkers 2", "predicts 1.0");
    assertThat(runProgram(Project.jar()))
        .contains("weights [-4.0, -4.0]", "numWorkers 2", "predicts 1.0");
  }

  @Test
  void aPythonProgramOfTheReleasePrintsTheSameAndLoadsWhatItSavedThere() throws IOException {
    Files.writeString(folder.resolve("old.py"), PYTHON_PROGRAM);

    String before = runPython(released());

    assertThat(before).matches("2 0\\.\\d{4}\\s+True\\s*");
    assertThat(runPython(Project.jar())).isEqualTo(before);
  }

  private String runPython(Path jar) {
    Distribution spark = Distribution.SPARK_4_1;
    String submit =
        "%s --master 'local[2]' --jars %s --py-files %2$s old.py saved"
            .formatted(spark.program("spark-submit"), jar);
    return Command.shell(folder, submit, spark.environment()).output();
  }

  private String runProgram(Path jar) {
    return Command.run(
            Command.java(classPath(jar), "Old", folder.resolve("checkpoints").toString()), Map.of())
        .output();
  }

  private String classPath(Path jar) {
    return String.join(File.pathSeparator, Project.sparkJars(), folder.toString(), jar.toString());
  }

  private static Command compare(Path older, Path newer) {
    String libraries =
        Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
            .filter(
                entry ->
                    entry.endsWith(".jar")
                        && !Path.of(entry).getFileName().toString().startsWith("gradring"))
            .collect(Collectors.joining(File.pathSeparator));
    return Command.run(
        Command.java(
            Tools.path("japicmp") + "/*",
            "japicmp.JApiCmp",
            "--old",
            older.toString(),
            "--new",
            newer.toString(),
            "--old-classpath",
            older + File.pathSeparator + libraries,
            "--new-classpath",
            newer + File.pathSeparator + libraries,
            "--include",
            // japicmp follows an inherited method only into a type that it compares.
            RELEASED_PACKAGES + ";io.gradring.ml.param",
            "--include-exclusively",
            // Users call a communicator and do not implement it, so its methods need no bodies. The
            // manual shows nothing of ml.param, and the last class loads only in a Connect server.
            "--exclude",
            "io.gradring.Communicator#synchronize();"
                + "io.gradring.Communicator#allReduceOnStream(io.gradring.Tensor,io.gradring.Op);"
                + "io.gradring.ml.*#prepare(io.gradring.ml.run.Fit);io.gradring.ml.param.Bounds;"
                + "io.gradring.ml.param.EarlyUid;io.gradring.ml.param.ParamFactory;"
                + "io.gradring.plugin.GradringMlBackend",
            "--only-incompatible",
            "--error-on-binary-incompatibility",
            "--error-on-source-incompatibility"),
        Map.of());
  }

  private static Path released() {
    Path jar = Tools.path("gradring-0.2.0/gradring-0.2.0.jar");
    assumeTrue(Files.exists(jar), "needs a clone with the history");
    return jar;
  }
}
