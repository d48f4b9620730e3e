package io.gradring.benchmarks.network;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.benchmarks.host.Workloads;
import io.gradring.ml.LogisticRegression;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Counts the calls that further iterations add to a narrow fit, in the timelines of two fits. */
final class FitCalls {
  private static final int FEW = 5;
  private static final int MANY = 45;

  private FitCalls() {}

  static String describe(SparkSession spark, int workers, Path folder) throws IOException {
    Dataset<Row> rows = Workloads.dense(spark, 20_000);
    Map<String, Integer> added = count(rows, workers, MANY, folder);
    count(rows, workers, FEW, folder)
        .forEach((call, times) -> added.merge(call, -times, Integer::sum));
    added.values().removeIf(times -> times == 0);
    return "The calls of "
        + (MANY - FEW)
        + " more iterations of a narrow logistic regression, each of one point or more: "
        + added;
  }

  private static Map<String, Integer> count(
      Dataset<Row> rows, int workers, int iterations, Path folder) throws IOException {
    Path timeline = folder.resolve("fit" + iterations + ".json");
    rows.sparkSession().conf().set("spark.gradring.timeline", timeline.toString());
    new LogisticRegression()
        .setRegParam(1e-6)
        .setTol(0)
        .setMaxIter(iterations)
        .setNumWorkers(workers)
        .fit(rows);
    Map<String, Integer> calls = new TreeMap<>();
    for (JsonNode event : new ObjectMapper().readTree(timeline.toFile()).get("traceEvents")) {
      if (event.has("dur") && event.get("pid").asInt() == 0) {
        calls.merge(event.get("name").asText(), 1, Integer::sum);
      }
    }
    return calls;
  }
}
