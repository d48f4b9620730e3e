package io.gradring.cli.io.table;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.input_file_block_start;
import static org.apache.spark.sql.functions.input_file_name;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * A table that Spark reads twice, in the same splits: to check and count its rows, and then to
 * number them.
 */
public final class TableScan {
  private final Table table;
  private final JavaRDD<Row> rows;
  private final TableStatistics statistics;

  /** The number of each split's first row. */
  private final Map<FileSplit, Long> firstRows = new HashMap<>();

  /** {@code known} has the classes that a label may be, or nothing if it may be any. */
  public TableScan(SparkSession spark, Table table, Set<String> known) throws IOException {
    this.table = table;
    Dataset<Row> read =
        table.read(spark).select(col("*"), input_file_name(), input_file_block_start());
    rows = table.files().reading(read::javaRDD);
    SortedMap<FileSplit, TableStatistics> splits = new TreeMap<>();
    table
        .files()
        .reading(() -> rows.mapPartitions(part -> check(table, part, known)).collect())
        .forEach(splits::putAll);
    statistics = new TableStatistics(table.columns());
    for (Map.Entry<FileSplit, TableStatistics> split : splits.entrySet()) {
      if (!split.getValue().problem.isEmpty()) {
        // The same checks throw the same error here, with its line.
        TableStatistics again = new TableStatistics(table.columns());
        table.reread(split.getKey().path(), example -> again.add(example, table.columns(), known));
        throw new IOException(split.getValue().problem);
      }
      firstRows.put(split.getKey(), statistics.rows());
      statistics.addAll(
          split.getValue(), table.columns(), new Place(table.files().path().toString(), 0));
    }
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
    Table parsed = table;
    Map<FileSplit, Long> starts = firstRows;
    int width = features().get(0).size();
    return rows.mapPartitionsToPair(
        part -> {
          SplitParser parser = new SplitParser(parsed);
          return StreamSupport.stream(
                  Spliterators.spliteratorUnknownSize(part, Spliterator.ORDERED), false)
              .<Tuple2<Long, Example>>mapMulti(
                  (row, sink) -> {
                    try {
                      Example example = parser.parse(row);
                      if (example != null && !example.dropped()) {
                        if (example.features()[0] instanceof SparseVector sparse
                            && sparse.size() < width) {
                          example.features()[0] =
                              Vectors.sparse(width, sparse.indices(), sparse.values());
                        }
                        sink.accept(
                            new Tuple2<>(
                                Objects.requireNonNull(starts.get(parser.split)) + parser.kept - 1,
                                example));
                      }
                    } catch (IOException e) {
                      throw new UncheckedIOException(
                          parsed.files().path() + " changed while it was read", e);
                    }
                  })
              .iterator();
        });
  }

  private static Iterator<Map<FileSplit, TableStatistics>> check(
      Table table, Iterator<Row> part, Set<String> known) {
    Map<FileSplit, TableStatistics> splits = new HashMap<>();
    SplitParser parser = new SplitParser(table);
    Function<FileSplit, TableStatistics> empty = split -> new TableStatistics(table.columns());
    try {
      while (part.hasNext()) {
        Example example = parser.parse(part.next());
        if (example != null) {
          splits.computeIfAbsent(parser.split, empty).add(example, table.columns(), known);
        }
      }
    } catch (IOException e) {
      splits.computeIfAbsent(parser.split, empty).problem = String.valueOf(e.getMessage());
    }
    return List.of(splits).iterator();
  }

  /**
   * Parses a partition, which holds one split after another. A row ends in its file and its split's
   * start.
   */
  private static final class SplitParser {
    private final Table table;
    private FileSplit split = new FileSplit("", 0);
    private Table.@Nullable RowParser parser;

    /** The rows of the split so far that were not dropped. */
    private long kept;

    SplitParser(Table table) {
      this.table = table;
    }

    @Nullable Example parse(Row row) throws IOException {
      FileSplit from = new FileSplit(row.getString(row.size() - 2), row.getLong(row.size() - 1));
      if (parser == null || !from.equals(split)) {
        split = from;
        parser = table.parser(from);
        kept = 0;
      }
      Example example = parser.parse(row);
      if (example != null && !example.dropped()) {
        kept++;
      }
      return example;
    }
  }
}
