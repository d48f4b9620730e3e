package io.gradring.benchmarks.host;

import io.gradring.benchmarks.PythonPeer;
import io.gradring.benchmarks.StealTime;
import io.gradring.benchmarks.Table;
import io.gradring.testing.spark.Sessions;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.DoubleSupplier;
import org.apache.commons.io.FileUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * Tuning and fits as whole calls on cached data, on two executor JVMs, beside MLlib with native
 * BLAS and beside scikit-learn with its rows in memory.
 */
public final class ModellingComparison {
  /**
   * A warm-up ends with whichever of these comes first. Until then the JVMs are mostly compiling.
   */
  private static final int WARM_UP_FITS = 20;

  private static final double WARM_UP_SECONDS = 15;

  private final ModellingOptions options;
  private final @Nullable PythonPeer sklearn;
  private final Table table = new Table();
  private final List<String> disagreements = new ArrayList<>();

  private ModellingComparison(ModellingOptions options, @Nullable PythonPeer sklearn) {
    this.options = options;
    this.sklearn = sklearn;
  }

  public static void run(Path fashion, List<String> arguments) throws IOException {
    ModellingOptions options = ModellingOptions.parse(arguments);
    try (PythonPeer sklearn =
            options.sides().contains("sklearn")
                ? new PythonPeer(PythonPeer.script("sklearn_peer.py"))
                : null;
        SparkSession spark = Sessions.start(MllibComparison.executors())) {
      if (sklearn != null) {
        System.out.println(sklearn.answer("Beside .*"));
      }
      MllibComparison.requireNativeBlas(spark);
      new ModellingComparison(options, sklearn).measureAll(spark, fashion);
    }
  }

  private void measureAll(SparkSession spark, Path fashion) throws IOException {
    StealTime steal = new StealTime();
    for (String name : options.works()) {
      Dataset<Row> data = ModellingWork.data(name, spark, fashion);
      if (options.share() < 1) {
        data = data.sample(options.share(), 1).cache();
      }
      measure(
          ModellingWork.named(name, options.parallelism()), data, options.once().contains(name));
      spark.catalog().clearCache();
    }
    table.ratio("MLlib", "Gradring").ratio("scikit-learn", "Gradring").print("Seconds");
    steal.print();
    if (!disagreements.isEmpty()) {
      throw new AssertionError("The sides reach different results: " + disagreements);
    }
  }

  private <M extends Model<M>> void measure(
      ModellingWork<M> work, Dataset<Row> data, boolean mllibOnce) throws IOException {
    Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
    // Of each side's last fit. They are read after the rounds, since some take a Spark job.
    Map<String, DoubleSupplier> results = new LinkedHashMap<>();
    BiFunction<String, Estimator<M>, DoubleSupplier> timed =
        (side, estimator) ->
            MllibComparison.timed(
                () -> {
                  M model = estimator.fit(data);
                  results.put(side, () -> work.result().applyAsDouble(model));
                });
    if (options.sides().contains("gradring")) {
      DoubleSupplier fit = timed.apply("Gradring", work.gradring());
      warmUp(fit);
      contenders.put("Gradring", fit);
    }
    if (options.sides().contains("mllib") && work.mllib() != null) {
      warmUp(MllibComparison.timed(() -> work.warmUp().fit(data)));
      contenders.put("MLlib", timed.apply("MLlib", work.mllib()));
    }
    if (sklearn != null && work.sklearn() != null) {
      prepareSklearn(work.sklearn(), data);
      contenders.put("scikit-learn", () -> sklearn.ask("time")[0]);
      results.put("scikit-learn", () -> sklearn.ask("result")[0]);
    }
    contenders.replaceAll((side, fit) -> logged(work.title() + ", " + side, fit));
    if (mllibOnce) {
      contenders.computeIfPresent("MLlib", (side, fit) -> once(fit));
    }
    table.measure(work.title(), options.rounds(), contenders);
    compare(work, results);
  }

  private static void warmUp(DoubleSupplier fit) {
    double seconds = 0;
    for (int fits = 0; fits < WARM_UP_FITS && seconds < WARM_UP_SECONDS; fits++) {
      seconds += fit.getAsDouble();
    }
  }

  private void compare(ModellingWork<?> work, Map<String, DoubleSupplier> results) {
    Map<String, Double> figures = new LinkedHashMap<>();
    results.forEach((side, result) -> figures.put(side, result.getAsDouble()));
    String line = work.title() + " reaches " + figures;
    System.err.println(line);
    DoubleSummaryStatistics range =
        figures.values().stream().mapToDouble(Double::doubleValue).summaryStatistics();
    if (!figures.isEmpty()
        && !(range.getMax() - range.getMin() <= work.tolerance() * range.getMax())) {
      disagreements.add(line);
    }
  }

  /** The peer gets the very rows, through a file for each partition. */
  private void prepareSklearn(String work, Dataset<Row> data) throws IOException {
    Path folder = Files.createTempDirectory("gradring-rows");
    String name = folder.toString();
    try {
      data.javaRDD()
          .foreachPartition(
              rows -> write(rows, Path.of(name, "part-" + TaskContext.getPartitionId())));
      sklearn.ask("load", data.first().<Vector>getAs(1).size(), name);
    } finally {
      FileUtils.deleteDirectory(folder.toFile());
    }
    sklearn.ask("prepare", work);
  }

  /** The label and then the features, as big-endian float64. */
  private static void write(Iterator<Row> rows, Path file) throws IOException {
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file))) {
      while (rows.hasNext()) {
        Row row = rows.next();
        double[] features = row.<Vector>getAs(1).toArray();
        ByteBuffer bytes = ByteBuffer.allocate((features.length + 1) * Double.BYTES);
        bytes.asDoubleBuffer().put(row.getDouble(0)).put(features);
        out.write(bytes.array());
      }
    }
  }

  /** Later rounds are held against the time of the first. */
  private static DoubleSupplier once(DoubleSupplier fit) {
    List<Double> first = new ArrayList<>();
    return () -> {
      if (first.isEmpty()) {
        first.add(fit.getAsDouble());
      }
      return first.get(0);
    };
  }

  /** So that a run that is cut short still tells something. */
  private static DoubleSupplier logged(String what, DoubleSupplier fit) {
    return () -> {
      double seconds = fit.getAsDouble();
      System.err.printf(Locale.ROOT, "%s: %.3f s%n", what, seconds);
      return seconds;
    };
  }
}
