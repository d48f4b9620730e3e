package io.gradring.benchmarks.host;

import io.gradring.ml.Data;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.zip.GZIPInputStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/** The data sets that estimators are timed on, each cached, as a rule in two partitions. */
public final class Workloads {
  private static final int PIXELS = 784;

  private Workloads() {}

  /** 50 Gaussian columns, each correlated with the one before at 0.99. */
  public static Dataset<Row> dense(SparkSession spark, int rows) {
    return dense(spark, rows, 2);
  }

  static Dataset<Row> dense(SparkSession spark, int rows, int partitions) {
    return correlated(spark, rows, 50, partitions);
  }

  static Dataset<Row> correlated(SparkSession spark, int rows, int columns, int partitions) {
    return cached(
        spark,
        spark
            .range(0, rows, 1, partitions)
            .javaRDD()
            .map(
                row -> {
                  SplittableRandom random = new SplittableRandom(row);

                  double[] x = gaussians(columns, 0.99, random);
                  double margin =
                      IntStream.range(0, x.length).mapToDouble(j -> x[j] * truth(j)).sum();
                  return RowFactory.create(label(margin, random), Vectors.dense(x), 1.0);
                }));
  }

  /** A million rows of 50 Gaussian columns, with Poisson counts for labels. */
  static Dataset<Row> counts(SparkSession spark, double correlation) {
    return cached(
        spark,
        spark
            .range(0, 1_000_000, 1, 2)
            .javaRDD()
            .map(
                row -> {
                  SplittableRandom random = new SplittableRandom(row);
                  double[] x = gaussians(50, correlation, random);
                  double margin =
                      IntStream.range(0, x.length).mapToDouble(j -> x[j] * truth(j) / 5).sum();
                  return RowFactory.create(count(Math.exp(margin), random), Vectors.dense(x), 1.0);
                }));
  }

  /** 100,000 rows, each 30 ones among a million columns drawn log-uniformly. */
  static Dataset<Row> wide(SparkSession spark) {
    return cached(
        spark,
        spark
            .range(0, 100_000, 1, 2)
            .javaRDD()
            .map(
                row -> {
                  SplittableRandom random = new SplittableRandom(row);
                  int[] indices =
                      random
                          .doubles()
                          .mapToInt(u -> (int) Math.pow(1e6, u) - 1)
                          .distinct()
                          .limit(30)
                          .sorted()
                          .toArray();
                  double[] ones = new double[indices.length];
                  Arrays.fill(ones, 1);
                  double margin = Arrays.stream(indices).mapToDouble(Workloads::truth).sum();
                  return RowFactory.create(
                      label(margin, random), Vectors.sparse(1_000_000, indices, ones), 1.0);
                }));
  }

  static Dataset<Row> fashion(SparkSession spark, Path folder, String split) {
    String prefix = folder.resolve(split).toString();
    return cached(
        spark,
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(new ArrayList<>(List.of(0, 1)), 2)
            .flatMap(
                half -> {
                  byte[] pixels = body(prefix + "-images-idx3-ubyte.gz", 16);
                  byte[] labels = body(prefix + "-labels-idx1-ubyte.gz", 8);
                  return IntStream.range(half * labels.length / 2, (half + 1) * labels.length / 2)
                      .mapToObj(
                          row -> {
                            double[] x = new double[PIXELS];
                            Arrays.setAll(
                                x, j -> Byte.toUnsignedInt(pixels[row * PIXELS + j]) / 255.0);
                            return RowFactory.create((double) labels[row], Vectors.dense(x), 1.0);
                          })
                      .iterator();
                }));
  }

  private static byte[] body(String file, int header) throws IOException {
    try (InputStream bytes = new GZIPInputStream(Files.newInputStream(Path.of(file)))) {
      bytes.skipNBytes(header);
      return bytes.readAllBytes();
    }
  }

  /** Each has the correlation with the one before. */
  private static double[] gaussians(int count, double correlation, SplittableRandom random) {
    double[] x = new double[count];
    double own = Math.sqrt(1 - correlation * correlation);
    Arrays.setAll(
        x,
        j -> j == 0 ? random.nextGaussian() : correlation * x[j - 1] + own * random.nextGaussian());
    return x;
  }

  private static double truth(int column) {
    return new SplittableRandom(-1L - column).nextGaussian() / 2;
  }

  private static double label(double margin, SplittableRandom random) {
    return random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0;
  }

  /** The arrivals of a Poisson process of rate 1, up to the time {@code mean}. */
  private static double count(double mean, SplittableRandom random) {
    int arrivals = 0;
    for (double time = random.nextExponential(); time < mean; time += random.nextExponential()) {
      arrivals++;
    }
    return arrivals;
  }

  private static Dataset<Row> cached(SparkSession spark, JavaRDD<Row> rows) {
    Dataset<Row> data = spark.createDataFrame(rows, Data.SCHEMA).cache();
    data.count();
    return data;
  }
}
