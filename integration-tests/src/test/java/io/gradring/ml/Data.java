package io.gradring.ml;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Seeded rows with what trips a solver: a column of zeros, a constant one, one with a large mean,
 * weights of zero, and labels in order, so that partitions lack classes.
 */
public final class Data {
  public static final int COLUMNS = 24;
  public static final StructType SCHEMA =
      new StructType()
          .add("label", "double")
          .add("features", SQLDataTypes.VectorType())
          .add("weight", "double");

  /** How the vectors are stored. Mixed data has long runs of each kind. */
  public enum Form {
    DENSE,
    SPARSE,
    MIXED
  }

  private Data() {}

  /** With 0 {@code classes} the label is a real number. */
  public static List<Row> rows(Form form, int classes, double largeMean, long seed) {
    Random random = new Random(seed);
    double[] truth = random.doubles((long) Math.max(1, classes) * COLUMNS, -0.7, 0.7).toArray();
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < 600; row++) {
      boolean sparse = form == Form.SPARSE || (form == Form.MIXED && row % 200 < 100);
      double[] x = new double[COLUMNS];
      Arrays.setAll(
          x,
          j ->
              j < 3 || (sparse && random.nextInt(8) > 0) ? 0 : random.nextGaussian() * (1 + j % 3));
      x[2] = random.nextGaussian();
      double[] scores = new double[Math.max(1, classes)];
      Arrays.setAll(
          scores,
          k ->
              IntStream.range(0, COLUMNS).mapToDouble(j -> x[j] * truth[k * COLUMNS + j] / 2).sum()
                  + 2 * random.nextGaussian());
      x[1] = 4;
      x[2] += largeMean;
      Vector features = Vectors.dense(x);
      rows.add(
          RowFactory.create(
              classes == 0 ? 5 + scores[0] : (double) Vectors.dense(scores).argmax(),
              sparse ? features.toSparse() : features,
              random.nextInt(4) * 0.75));
    }
    if (form != Form.MIXED) {
      rows.sort(Comparator.comparing(row -> row.getDouble(0)));
    }
    return rows;
  }

  /** The rows in order, in so many partitions, of which the second is empty if there are three. */
  public static Dataset<Row> frame(SparkSession spark, List<Row> rows, int partitions) {
    List<List<Row>> parts = new ArrayList<>();
    int filled = partitions == 3 ? 2 : partitions;
    for (int part = 0; part < filled; part++) {
      parts.add(
          new ArrayList<>(
              rows.subList(rows.size() * part / filled, rows.size() * (part + 1) / filled)));
    }
    if (filled < partitions) {
      parts.add(1, new ArrayList<>());
    }
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(parts, partitions)
            .flatMap(List::iterator),
        SCHEMA);
  }
}
