package io.gradring.ml;

import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.commons.math3.random.RandomDataGenerator;
import org.apache.commons.math3.random.Well19937c;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/**
 * Seeded rows for generalized linear models, with offsets, and with weights of which some are 0.
 */
public final class GlmData {
  static final int COLUMNS = 9;

  private static final int ROWS = 400;

  private GlmData() {}

  /** The labels suit the family, and their means are in the range of all its links. */
  public static Dataset<Row> frame(SparkSession spark, String family, Data.Form form, long seed) {
    return frame(spark, rows(family, form, seed));
  }

  /** In three partitions. Of mixed rows, the first has the sparse ones. */
  static Dataset<Row> frame(SparkSession spark, List<Row> rows) {
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(new ArrayList<>(rows), 3),
        Data.SCHEMA.add("offset", "double"));
  }

  static List<Row> rows(String family, Data.Form form, long seed) {
    RandomDataGenerator random = new RandomDataGenerator(new Well19937c(seed));
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < ROWS; row++) {
      boolean sparse = form == Data.Form.SPARSE || (form == Data.Form.MIXED && row < ROWS / 3);
      double[] x = new double[COLUMNS];
      double effect = 0;
      for (int j = 0; j < COLUMNS; j++) {
        // Every row has an entry, so that no margin is 0 without an intercept.
        double value = sparse && j != row % COLUMNS ? 0 : random.nextUniform(0.5, 1.5);
        effect += value * (j % 3 - 1) / 5;
        x[j] = value * (1 + j);
      }
      Vector features = Vectors.dense(x);
      rows.add(
          RowFactory.create(
              label(family, effect, random),
              sparse ? features.toSparse() : features,
              random.nextInt(0, 7) / 2.0,
              random.nextUniform(0, 0.05)));
    }
    return rows;
  }

  static List<Row> withFeatures(List<Row> rows, UnaryOperator<double[]> change) {
    return rows.stream()
        .map(
            row ->
                RowFactory.create(
                    row.get(0),
                    Vectors.dense(change.apply(row.<Vector>getAs(1).toArray().clone())),
                    row.get(2),
                    row.get(3)))
        .toList();
  }

  private static double label(String family, double effect, RandomDataGenerator random) {
    double mean = 3 * Math.exp(effect);
    return switch (family) {
      case "binomial" -> random.nextBinomial(2, 1 / (1 + Math.exp(-6 * effect))) / 2.0;
      case "poisson" -> (double) random.nextPoisson(mean);
      case "tweedie" -> (double) random.nextPoisson(mean) * random.nextGamma(20, 0.05);
      default -> random.nextGamma(20, mean / 20);
    };
  }
}
