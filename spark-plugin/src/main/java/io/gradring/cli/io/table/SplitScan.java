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
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.commons.collections4.IteratorUtils;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Has Spark's reader go through a table twice, in the same splits: to check and count its rows, and
 * to number them.
 */
final class SplitScan {
  private SplitScan() {}

  /**
   * Adds all rows to {@code statistics}, and returns those that are not dropped, by their number.
   */
  static JavaPairRDD<Long, Example> scan(
      SparkSession spark, Table table, Set<String> known, TableStatistics statistics)
      throws IOException {
    Dataset<Row> read =
        table.read(spark).select(col("*"), input_file_name(), input_file_block_start());
    JavaRDD<Row> rows = table.files().reading(read::javaRDD);
    NavigableMap<FileSplit, TableStatistics> splits = new TreeMap<>();
    table
        .files()
        .reading(() -> rows.mapPartitions(part -> check(table, part, known)).collect())
        .forEach(splits::putAll);
    Map<FileSplit, Long> firstRows = new HashMap<>();
    for (Map.Entry<FileSplit, TableStatistics> split : splits.entrySet()) {
      if (!split.getValue().problem.isEmpty()) {
        if (table instanceof LineTable lines) {
          // The same checks throw the same error here, with its line.
          TableStatistics again = new TableStatistics(table.columns());
          lines.readLines(
              split.getKey().path(), example -> again.add(example, table.columns(), known));
        }
        throw new IOException(split.getValue().problem);
      }
      firstRows.put(split.getKey(), statistics.rows());
      statistics.addAll(
          split.getValue(), table.columns(), new Place(table.files().path().toString(), 0));
    }
    return rows.mapPartitionsToPair(part -> number(table, part, firstRows));
  }

  private static Iterator<Tuple2<Long, Example>> number(
      Table table, Iterator<Row> part, Map<FileSplit, Long> firstRows) {
    SplitParser parser = new SplitParser(table);
    return IteratorUtils.filteredIterator(
        IteratorUtils.transformedIterator(
            part,
            row -> {
              try {
                Example example = parser.parse(row);
                return example == null || example.dropped()
                    ? null
                    : new Tuple2<>(
                        Objects.requireNonNull(firstRows.get(parser.split)) + parser.kept - 1,
                        example);
              } catch (IOException e) {
                throw new UncheckedIOException(
                    table.files().path() + " changed while it was read", e);
              }
            }),
        Objects::nonNull);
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
