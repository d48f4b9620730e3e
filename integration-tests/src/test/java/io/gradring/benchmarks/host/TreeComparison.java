package io.gradring.benchmarks.host;

import io.gradring.benchmarks.PythonPeer;
import io.gradring.benchmarks.StealTime;
import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.TreeTable;
import io.gradring.ml.CrossValidator;
import io.gradring.ml.GBTClassifier;
import io.gradring.ml.RandomForestClassifier;
import io.gradring.ml.run.Trainable;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.spark.Sessions;
import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tree.GBTParams;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Whole calls of {@code fit} on cached rows, beside MLlib, XGBoost and LightGBM. */
public final class TreeComparison {
  private static final String WORKS = "forest,boosting,tuning,first,deep,categories,sparse";
  private static final String SIDES = "gradring,mllib,xgboost,lightgbm";
  private static final int ROWS = 300_000;

  /** A work's table, and its model: a forest, or boosting. */
  private record Work(TreeTable table, boolean forest, int trees, int depth) {
    static Work named(String name) {
      return switch (name) {
        case "forest", "first" -> new Work(TreeTable.DENSE, true, 50, 10);
        case "deep" -> new Work(TreeTable.DENSE, true, 10, 20);
        case "categories" -> new Work(TreeTable.CATEGORIES, false, 50, 6);
        case "sparse" -> new Work(TreeTable.SPARSE, false, 50, 6);
        default -> new Work(TreeTable.DENSE, false, 50, 6);
      };
    }

    int bins() {
      return Math.max(32, table.categories);
    }

    Estimator<?> estimator(String side) {
      Estimator<?> own =
          forest
              ? new RandomForestClassifier().setNumTrees(trees)
              : new GBTClassifier().setMaxIter(trees);
      // MLlib is quickest with the nodes of its rows in the cache.
      own.set("maxDepth", depth).set("maxBins", bins()).set("cacheNodeIds", true);
      return side.equals("gradring")
          ? own
          : own.copyValues(((Trainable<?>) own).mllibTwin().orElseThrow(), ParamMap.empty());
    }
  }

  private TreeComparison() {}

  public static void run(List<String> arguments) throws IOException {
    NamedArguments options =
        new NamedArguments(
            arguments,
            Map.of("works", WORKS, "sides", SIDES, "rounds", "5", "slow", "15", "share", "1"));
    StealTime steal = new StealTime();
    int rows = (int) (ROWS * Double.parseDouble(options.text("share")));
    List<String> works = options.words("works", WORKS);
    Table table = new Table();
    if (works.contains("first")) {
      Map<String, DoubleSupplier> sides = new LinkedHashMap<>();
      for (String side : options.words("sides", SIDES)) {
        if (isOnSpark(side)) {
          sides.put(side, onceIfSlow(options, side, () -> inNewApplication(side, rows)));
        }
      }
      table.measure("first", options.integer("rounds"), sides);
    }
    try (SparkSession spark = start()) {
      for (String name : works) {
        if (!name.equals("first")) {
          compare(spark, name, rows, options, table);
        }
      }
    }
    List.of("mllib", "xgboost", "lightgbm").forEach(peer -> table.ratio(peer, "gradring"));
    table.print("Seconds");
    steal.print();
  }

  /** One fit in this new application: a side, and the number of rows. */
  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = start()) {
      Work work = Work.named("first");
      Dataset<Row> rows = work.table.cached(spark, Integer.parseInt(arguments[1]), 2);
      System.out.println(seconds(work.estimator(arguments[0]), rows));
    }
  }

  private static void compare(
      SparkSession spark, String name, int count, NamedArguments options, Table table)
      throws IOException {
    Work work = Work.named(name);
    Dataset<Row> rows = work.table.cached(spark, count, 2);
    Path file = write(work.table, count);
    try (PythonPeer python =
        new PythonPeer(
            PythonPeer.script(
                "tree_peer.py",
                file.toString(),
                "" + work.table.columns,
                "" + work.table.categories))) {
      python.ask("load");
      Map<String, DoubleSupplier> sides = new LinkedHashMap<>();
      for (String side : options.words("sides", SIDES)) {
        // MLlib gives a sparse row an int for every column.
        if (isOnSpark(side) && !(side.equals("mllib") && work.table == TreeTable.SPARSE)) {
          Estimator<?> own = work.estimator(side);
          Estimator<?> estimator = name.equals("tuning") ? tuner(own, side) : own;
          sides.put(side, onceIfSlow(options, side, () -> seconds(estimator, rows)));
        } else if (!isOnSpark(side) && !name.equals("tuning")) {
          sides.put(
              side,
              onceIfSlow(
                  options,
                  side,
                  () -> python.ask(side, work.forest, work.trees, work.depth, work.bins())[0]));
        }
      }
      for (DoubleSupplier fit : sides.values()) {
        for (int warmUp = 0; warmUp < 2; warmUp++) {
          var unused = fit.getAsDouble();
        }
      }
      table.measure(name, options.integer("rounds"), sides);
    } finally {
      Files.delete(file);
      rows.unpersist(true);
    }
  }

  private static Estimator<?> tuner(Estimator<?> boosting, String side) {
    GBTParams params = (GBTParams) boosting;
    ParamMap[] grid =
        new ParamGridBuilder()
            .addGrid(params.maxDepth(), new int[] {4, 6, 8})
            .addGrid(params.maxIter(), new int[] {10, 25, 50})
            .build();
    Evaluator evaluator = new org.apache.spark.ml.evaluation.BinaryClassificationEvaluator();
    var tuner =
        side.equals("gradring")
            ? new CrossValidator()
            : new org.apache.spark.ml.tuning.CrossValidator().setParallelism(2);
    return tuner.setEstimator(boosting).setEstimatorParamMaps(grid).setEvaluator(evaluator);
  }

  /** A peer that takes more than {@code slow} seconds is timed once. */
  private static DoubleSupplier onceIfSlow(
      NamedArguments options, String side, DoubleSupplier fit) {
    List<Double> times = new ArrayList<>();
    return () -> {
      if (times.isEmpty() || side.equals("gradring") || times.get(0) <= options.integer("slow")) {
        times.add(fit.getAsDouble());
        System.err.println(side + " " + times.get(times.size() - 1));
      }
      return times.get(times.size() - 1);
    };
  }

  private static boolean isOnSpark(String side) {
    return side.equals("gradring") || side.equals("mllib");
  }

  private static double inNewApplication(String side, int rows) {
    List<String> line =
        Command.java(Project.classPath(), TreeComparison.class.getName(), side, "" + rows);
    return Double.parseDouble(Command.run(line, Map.of(), Duration.ofHours(1)).output());
  }

  private static SparkSession start() {
    return Sessions.start(
        Sessions.executors(2)
            .setMaster("local-cluster[2,1,4096]")
            .set("spark.executor.memory", "4g"));
  }

  private static double seconds(Estimator<?> estimator, Dataset<Row> rows) {
    long start = System.nanoTime();
    estimator.fit(rows);
    return (double) (System.nanoTime() - start) / 1e9;
  }

  /** Each row's label, and its values or the columns of its ones, as big-endian floats. */
  private static Path write(TreeTable table, int rows) throws IOException {
    Path file = Files.createTempFile(Project.path("integration-tests/target"), "trees", ".rows");
    try (var out = new DataOutputStream(new BufferedOutputStream(Files.newOutputStream(file)))) {
      for (int number = 0; number < rows; number++) {
        Row row = table.row(number);
        Vector features = row.getAs(1);
        out.writeFloat((float) row.getDouble(0));
        for (double value :
            table == TreeTable.SPARSE
                ? Arrays.stream(features.toSparse().indices()).asDoubleStream().toArray()
                : features.toArray()) {
          out.writeFloat((float) value);
        }
      }
    }
    return file;
  }
}
