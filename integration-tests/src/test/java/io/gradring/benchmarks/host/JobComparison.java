package io.gradring.benchmarks.host;

import io.gradring.benchmarks.PythonPeer;
import io.gradring.benchmarks.StealTime;
import io.gradring.benchmarks.Table;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Whole jobs, each in a new application: from a raw table to its scores. */
public final class JobComparison {
  private static final String WORKS = "steps,pipeline,tuning,train,tenfold";
  private static final String GRADRING = "Gradring";
  private static final String BARE = "Bare Spark, parsing once";
  private static final String SKLEARN = "pandas and scikit-learn";

  /** The parts of each work in job_application.py. */
  private static final Map<String, List<String>> PARTS =
      Map.of(
          "steps", List.of("Step by step", "Step by step, again"),
          "pipeline", List.of("One pipeline", "One pipeline, again", "Its transform"),
          "tuning", List.of("Tuning"));

  private final Path folder;

  private JobComparison(Path folder) {
    this.folder = folder;
  }

  public static void run(List<String> arguments) throws IOException {
    NamedArguments options =
        new NamedArguments(arguments, Map.of("works", WORKS, "rounds", "3", "share", "1"));
    List<String> works = options.words("works", WORKS);
    Path folder = Files.createTempDirectory(Project.path("integration-tests/target"), "job");
    try {
      output(PythonPeer.script("job_table.py", folder.toString(), options.text("share")).command());
      StealTime steal = new StealTime();
      for (String work : works) {
        new JobComparison(folder).compare(work, options.integer("rounds"));
      }
      steal.print();
    } finally {
      FileUtils.deleteDirectory(folder.toFile());
    }
  }

  private void compare(String work, int rounds) {
    Table table = new Table();
    if (PARTS.containsKey(work)) {
      Map<String, Supplier<double[]>> sides = new LinkedHashMap<>();
      sides.put("MLlib", () -> application("mllib", work));
      sides.put(GRADRING, () -> application("gradring", work));
      table.measure(PARTS.get(work), rounds, sides);
    } else {
      String file =
          folder
              .resolve(Map.of("train", "table.csv", "tenfold", "tenfold.csv").get(work))
              .toString();
      Map<String, DoubleSupplier> sides = new LinkedHashMap<>();
      if (work.equals("train")) {
        sides.put(
            BARE,
            () -> seconds(Command.java(Project.classPath(), BareParse.class.getName(), file)));
      }
      sides.put(SKLEARN, () -> seconds(PythonPeer.script("job_sklearn.py", file).command()));
      sides.put(GRADRING, () -> train(file));
      table.measure(work, rounds, sides);
    }
    table.ratio("MLlib", GRADRING).ratio(GRADRING, BARE).ratio(SKLEARN, GRADRING).print("Seconds");
  }

  /** The seconds of each part. The AUC that follows them goes to the log. */
  private double[] application(String side, String work) {
    List<String> line =
        new ArrayList<>(
            List.of(
                System.getenv("JOB_SPARK_HOME") + "/bin/spark-submit",
                "--master=local-cluster[2,1,4096]",
                // Under this master, spark-submit ignores --executor-memory.
                "--conf=spark.executor.memory=4g",
                "--conf=spark.ui.enabled=false"));
    if (side.equals("gradring")) {
      line.addAll(List.of("--jars=" + Project.jar(), "--py-files=" + Project.jar()));
    }
    line.addAll(
        List.of(
            Project.path("integration-tests/src/test/peers/job_application.py").toString(),
            side,
            work,
            folder.toString()));
    String result =
        output(line).lines().filter(each -> each.startsWith("result ")).findFirst().orElseThrow();
    System.err.println(side + " " + work + " " + result);
    return Stream.of(result.split(" ", -1)).skip(1).mapToDouble(Double::parseDouble).toArray();
  }

  private double train(String file) {
    return seconds(
        Command.gradring(
            "train",
            "--model=logistic",
            "--penalty=0.0001",
            "--data=" + file,
            "--pipeline=" + folder.resolve("pipeline-" + UUID.randomUUID())));
  }

  private static double seconds(List<String> line) {
    long start = System.nanoTime();
    output(line);
    return (double) (System.nanoTime() - start) / 1e9;
  }

  private static String output(List<String> line) {
    return Command.run(
            line, Map.of("SPARK_HOME", System.getenv("JOB_SPARK_HOME")), Duration.ofHours(1))
        .output();
  }

  /** The least that a Spark program does with the file. */
  public static final class BareParse {
    private BareParse() {}

    public static void main(String[] arguments) throws IOException {
      StructType schema = new StructType();
      for (int column = 0; column < 39; column++) {
        schema = schema.add("c" + column, column < 30 ? "double" : column < 38 ? "string" : "int");
      }
      try (SparkSession spark = Sessions.start(Sessions.local(2))) {
        spark
            .read()
            .option("header", true)
            .schema(schema)
            .csv(arguments[0])
            .write()
            .format("noop")
            .mode("overwrite")
            .save();
      }
    }
  }
}
