package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** A table whose rows have been checked and counted. */
public final class TableScan {
  private final Table table;
  private final JavaPairRDD<Long, Example> examples;
  private final TableStatistics statistics;

  /** {@code known} has the classes that a label may be, or nothing if it may be any. */
  public TableScan(SparkSession spark, Table table, Set<String> known) throws IOException {
    this.table = table;
    statistics = new TableStatistics(table.columns());
    // Spark's CSV reader takes seconds to start, in which so little text is long read.
    long small = JavaUtils.byteStringAsBytes(spark.conf().get("spark.sql.files.openCostInBytes"));
    examples =
        table instanceof LineTable lines && table.files().bytes() < small
            ? scanLines(spark, lines, known, statistics)
            : SplitScan.scan(spark, table, known, statistics);
    if (statistics.rows() == 0) {
      throw table.files().noRows();
    }
  }

  public Table table() {
    return table;
  }

  public TableStatistics statistics() {
    return statistics;
  }

  /** The table's features. A LIBSVM file's width is known only now. */
  public List<Feature> features() {
    return table.columns().features().stream()
        .map(
            feature ->
                feature.size() > 0
                    ? feature
                    : new Feature(feature.name(), feature.kind(), statistics.widest()))
        .toList();
  }

  /** What was read, so that the user can check it. */
  public String describe(long dropped) {
    int count = table.columns().features().size();
    long missing = IntStream.range(0, count).mapToLong(statistics::missing).sum();
    return "Read "
        + statistics.rows()
        + " rows of "
        + features().stream().mapToInt(Feature::size).sum()
        + " features, as "
        + table.describe()
        + (dropped == 0 ? "" : ". Incomplete rows left out: " + dropped)
        + (missing == 0 ? "" : ". Missing values to fill in: " + missing);
  }

  /** The rows that are not dropped, by their number in the whole table. */
  public JavaPairRDD<Long, Example> examples() {
    int width = features().get(0).size();
    return examples.mapValues(
        example -> {
          if (example.features()[0] instanceof SparseVector sparse && sparse.size() < width) {
            example.features()[0] = Vectors.sparse(width, sparse.indices(), sparse.values());
          }
          return example;
        });
  }

  /** Checks the lines on the driver, and has one task read them again. */
  private static JavaPairRDD<Long, Example> scanLines(
      SparkSession spark, LineTable table, Set<String> known, TableStatistics statistics)
      throws IOException {
    table.readLines(example -> statistics.add(example, table.columns(), known));
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(List.of(0), 1)
        .flatMapToPair(
            only -> {
              List<Tuple2<Long, Example>> numbered = new ArrayList<>();
              table.readLines(
                  example -> {
                    if (!example.dropped()) {
                      numbered.add(new Tuple2<>((long) numbered.size(), example));
                    }
                  });
              return numbered.iterator();
            });
  }
}
