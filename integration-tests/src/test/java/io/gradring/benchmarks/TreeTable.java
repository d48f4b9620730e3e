package io.gradring.benchmarks;

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The tables that trees are timed on. Each has a noisy, nonlinear label of two classes. */
public enum TreeTable {
  /** Gaussian columns. */
  DENSE(28, 0),
  /** Each row has 30 ones among these columns, drawn log-uniformly. */
  SPARSE(100_000, 0),
  /** Log-uniform categories. */
  CATEGORIES(20, 200);

  private static final int SPARSE_ENTRIES = 30;

  public final int columns;
  public final int categories;

  TreeTable(int columns, int categories) {
    this.columns = columns;
    this.categories = categories;
  }

  /** Its label and its features. */
  public Row row(long number) {
    SplittableRandom random = new SplittableRandom(number);
    double margin = random.nextGaussian();
    if (this == SPARSE) {
      int[] ones =
          IntStream.generate(() -> logUniform(random, columns))
              .distinct()
              .limit(SPARSE_ENTRIES)
              .sorted()
              .toArray();
      margin += Arrays.stream(ones).mapToDouble(column -> Math.sin(7 * column)).sum();
      double[] values = DoubleStream.generate(() -> 1).limit(ones.length).toArray();
      return RowFactory.create(margin > 0 ? 1.0 : 0.0, Vectors.sparse(columns, ones, values));
    }
    double[] x = new double[columns];
    Arrays.setAll(x, i -> this == DENSE ? random.nextGaussian() : logUniform(random, categories));
    for (int column = 0; column < 12; column += 3) {
      margin += Math.sin(2 * x[column]) + Math.sin(x[column + 1]) * Math.sin(x[column + 2]);
    }
    return RowFactory.create(margin > 0 ? 1.0 : 0.0, Vectors.dense(x));
  }

  /** The rows, once they are in the cache. */
  public Dataset<Row> cached(SparkSession spark, int rows, int partitions) {
    Attribute[] attributes = new Attribute[categories == 0 ? 0 : columns];
    Arrays.fill(attributes, NominalAttribute.defaultAttr().withNumValues(Math.max(1, categories)));
    AttributeGroup features =
        categories == 0
            ? new AttributeGroup("features", columns)
            : new AttributeGroup("features", attributes);
    Dataset<Row> table =
        spark
            .createDataFrame(
                spark.range(0, rows, 1, partitions).javaRDD().map(this::row),
                new StructType().add("label", "double").add(features.toStructField()))
            .cache();
    table.count();
    return table;
  }

  private static int logUniform(SplittableRandom random, int count) {
    return (int) Math.exp(random.nextDouble() * Math.log(count + 1)) - 1;
  }
}
