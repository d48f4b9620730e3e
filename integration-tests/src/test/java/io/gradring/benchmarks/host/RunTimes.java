package io.gradring.benchmarks.host;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.benchmarks.Table;
import io.gradring.ml.Data;
import io.gradring.ml.LogisticRegression;
import io.gradring.plugin.GradringPlugin;
import io.gradring.spark.Gradring;
import io.gradring.testing.Command;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Whole runs. */
public final class RunTimes {
  private RunTimes() {}

  public static void start() throws IOException {
    Table table = new Table();
    for (String plugins : List.of("", GradringPlugin.class.getName())) {
      try (SparkSession spark =
          Sessions.start(Sessions.executors(2).set("spark.plugins", plugins))) {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        Runnable run =
            () ->
                Gradring.on(spark)
                    .workers(2)
                    .set("spark.gradring.backend", "host")
                    .run((comm, none) -> 0);
        for (int warm = 0; warm < 10; warm++) {
          run.run();
        }
        table.measure(
            plugins.isEmpty() ? "Without the plugin" : "With the plugin",
            21,
            AllReduceComparison.inOrder(
                "An empty run",
                () -> milliseconds(run),
                "An empty Spark job",
                () -> milliseconds(() -> context.parallelize(List.of(), 2).count())));
      }
    }
    table.print("ms");
    startBesideABusySlot();
  }

  /** The fit has work for both slots, and half of its cached rows lie behind the busy one. */
  private static void startBesideABusySlot() throws IOException {
    try (SparkSession spark =
        Sessions.start(
            Sessions.executors(2)
                .set("spark.gradring.backend", "host")
                .set("spark.gradring.dataMemory", "100k")
                .set("spark.locality.wait", "60s"))) {
      Dataset<Row> data = Data.frame(spark, Data.rows(Data.Form.DENSE, 2, 0, 1), 2).cache();
      Runnable fit = () -> new LogisticRegression().setMaxIter(1).fit(data);
      for (int warm = 0; warm < 3; warm++) {
        fit.run();
      }
      Table table = new Table();
      table.measure(
          "Both slots free", 5, Map.of("A default fit of one iteration", () -> milliseconds(fit)));
      Future<Void> holder =
          JavaSparkContext.fromSparkContext(spark.sparkContext())
              .parallelize(List.of(0), 1)
              .foreachAsync(row -> Thread.sleep(600_000));
      table.measure(
          "One slot held", 5, Map.of("A default fit of one iteration", () -> milliseconds(fit)));
      holder.cancel(true);
      table.print("ms");
    }
  }

  public static void training(Path data) {
    Table table = new Table();
    table.measure(
        "examples/s",
        3,
        AllReduceComparison.inOrder(
            "One worker", () -> throughput(data, 1), "Two workers", () -> throughput(data, 2)));
    table.ratio("Two workers", "One worker").print("Fashion-MNIST");
  }

  private static JsonNode train(Path data, String flags) {
    List<String> line =
        Command.gradring(
            "train", "--json", "--data", data.toString(), "--conf=spark.gradring.backend=host");
    line.addAll(List.of(flags.split(" ")));
    try {
      JsonNode result = Command.run(line, Map.of()).json();
      System.err.println(result);
      return result;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static double throughput(Path data, int workers) {
    return train(data, "--workers " + workers).get("examplesPerSecond").asDouble();
  }

  private static double milliseconds(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (double) (System.nanoTime() - start) / 1e6;
  }
}
