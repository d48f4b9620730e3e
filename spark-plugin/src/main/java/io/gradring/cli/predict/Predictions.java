package io.gradring.cli.predict;

import static org.apache.spark.sql.functions.col;

import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.Place;
import io.gradring.cli.io.table.TableScan;
import io.gradring.cli.pipeline.ColumnNames;
import io.gradring.cli.pipeline.TablePipeline;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.collections4.IteratorUtils;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** A table's rows in their order, each with all its columns and then the model's results. */
final class Predictions {

  private final TablePipeline pipeline;
  private final List<String> names = new ArrayList<>();
  private final Dataset<Row> transformed;

  Predictions(SparkSession spark, TableScan scan, TablePipeline pipeline) throws IOException {
    this.pipeline = pipeline;
    // The pipeline gets the parsed values. The cells go through it unchanged, under other names.
    StructType schema = new StructType();
    for (StructField field : scan.table().schema().fields()) {
      if (pipeline.outputs().keySet().stream().anyMatch(field.name()::equalsIgnoreCase)) {
        throw new IOException(
            scan.table().files().path()
                + " has a column "
                + Place.quote(field.name())
                + " already. Rename it, or remove it");
      }
      schema = schema.add(cell(names.size()), field.dataType());
      names.add(field.name().isEmpty() ? "_c" + names.size() : field.name());
    }
    JavaRDD<Row> rows =
        scan.reread(
            example ->
                RowFactory.create(
                    ArrayUtils.addAll(example.cells().toArray(), example.features())));
    transformed =
        pipeline.transform(
            spark.createDataFrame(rows, Feature.addAll(schema, pipeline.features())));
  }

  /** The rows, with each column in its own type. */
  Dataset<Row> frame() throws IOException {
    if (names.stream().map(name -> name.toLowerCase(Locale.ROOT)).distinct().count()
        < names.size()) {
      throw new IOException(
          "Two columns of --data have one name, which only CSV can hold. Rename one, or end --out"
              + " in .csv");
    }
    return select(IntStream.range(0, names.size()).mapToObj(i -> col(cell(i)).as(names.get(i))));
  }

  /** The names of {@link #cells}. */
  List<String> header() {
    return Stream.concat(names.stream(), pipeline.outputs().values().stream().flatMap(List::stream))
        .toList();
  }

  /**
   * The table's columns as text, and a number for each element of a result. The driver holds one
   * partition at a time.
   */
  Iterator<List<@Nullable Object>> cells() {
    Iterator<Row> rows =
        select(IntStream.range(0, names.size()).mapToObj(i -> col(cell(i)).cast("string")))
            .toLocalIterator();
    return IteratorUtils.transformedIterator(
        rows,
        row -> {
          List<@Nullable Object> cells = new ArrayList<>();
          for (int i = 0; i < row.size(); i++) {
            if (row.get(i) instanceof Vector vector) {
              Arrays.stream(vector.toArray()).forEach(cells::add);
            } else {
              cells.add(row.get(i));
            }
          }
          return cells;
        });
  }

  private Dataset<Row> select(Stream<Column> cells) {
    return transformed.select(
        Stream.concat(cells, pipeline.outputs().keySet().stream().map(functions::col))
            .toArray(Column[]::new));
  }

  private static String cell(int position) {
    return ColumnNames.inner("cell_" + position);
  }
}
