package io.gradring.cli.io.table;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Parquet or ORC files, whose types say which columns are numbers, text or vectors.
 *
 * @param label the label's position in {@code schema}, or -1
 * @param positions the same for each feature
 */
public record ColumnarTable(
    DataFiles files,
    FileFormat format,
    StructType schema,
    int label,
    List<Integer> positions,
    Columns columns)
    implements Table {

  public static ColumnarTable open(
      SparkSession spark, DataFiles files, FileFormat format, ColumnRequest request)
      throws IOException {
    Place place = new Place(files.path().toString(), 0);
    files.refuseHidden();
    Dataset<Row> data =
        files.reading(
            () -> load(spark.read().schema(schemaOf(spark, files, format)), files, format));
    List<String> names = List.of(data.columns());
    ColumnRequest.Selection chosen = request.select(names, place, String.join(", ", names));
    List<Feature> features = new ArrayList<>();
    List<String> subjects = new ArrayList<>();
    for (int position : chosen.features()) {
      String subject = Columns.subject(position, names.get(position));
      DataType type = data.schema().fields()[position].dataType();
      Feature.Kind kind = kindOf(type, request.encodes(), chosen.text().contains(position));
      Feature trained = request.trained().isEmpty() ? null : request.trained().get(features.size());
      if (kind == null
          || (trained != null
              && (kind == Feature.Kind.VECTOR) != (trained.kind() == Feature.Kind.VECTOR))) {
        throw place.problem(
            "%s holds %s".formatted(subject, Place.quote(type.simpleString()))
                + (trained == null
                    ? ", but a feature is a number, text or an ML vector. Give --ignore to leave it"
                        + " out, or convert it, as with array_to_vector"
                    : ", but the model was trained on a "
                        + trained.kind().name().toLowerCase(Locale.ROOT)
                        + " there"));
      }
      features.add(
          trained != null
              ? trained
              : new Feature(
                  names.get(position),
                  kind,
                  kind == Feature.Kind.VECTOR
                      ? files.reading(() -> firstSize(data, position))
                      : 1));
      subjects.add(subject);
    }
    return new ColumnarTable(
        files,
        format,
        data.schema(),
        chosen.label(),
        chosen.features(),
        new Columns(
            request, chosen.label() < 0 ? null : names.get(chosen.label()), features, subjects));
  }

  /** Without a pipeline, text has to spell numbers, as in a CSV file. */
  private static Feature.@Nullable Kind kindOf(DataType type, boolean encodes, boolean asText) {
    if (type.equals(SQLDataTypes.VectorType())) {
      return Feature.Kind.VECTOR;
    } else if (type instanceof NumericType) {
      return asText ? Feature.Kind.TEXT : Feature.Kind.NUMBER;
    } else if (type.typeName().matches("string|boolean|date|timestamp.*")) {
      return encodes ? Feature.Kind.TEXT : Feature.Kind.NUMBER;
    }
    return null;
  }

  private static int firstSize(Dataset<Row> data, int position) {
    Column vectors = column(data.columns()[position]);
    return data.select(vectors).where(vectors.isNotNull()).takeAsList(1).stream()
        .mapToInt(row -> ((Vector) row.get(0)).size())
        .sum();
  }

  private static Dataset<Row> load(DataFrameReader reader, DataFiles files, FileFormat format) {
    return reader.format(format.toString()).load(DataFiles.literal(files.path()));
  }

  /** ORC files keep a vector's fields, but not that it is one. */
  private static StructType schemaOf(SparkSession spark, DataFiles files, FileFormat format) {
    DataType vector = SQLDataTypes.VectorType();
    StructField[] fields = load(spark.read(), files, format).schema().fields().clone();
    for (int i = 0; i < fields.length; i++) {
      if (fields[i].dataType().catalogString().equals(vector.catalogString())) {
        fields[i] = DataTypes.createStructField(fields[i].name(), vector, true);
      }
    }
    return new StructType(fields);
  }

  private static Column column(String name) {
    return functions.col("`" + name.replace("`", "``") + "`");
  }

  @Override
  public String describe() {
    return format.title()
        + (label < 0 ? "" : " with the label in " + Columns.subject(label, columns.labelName()));
  }

  @Override
  public <T> JavaRDD<T> read(SparkSession spark, Reading reading, FlatMapFunction<Examples, T> task)
      throws IOException {
    return files.reading(
        () -> select(spark, reading).javaRDD().mapPartitions(rows -> task.call(examples(rows))));
  }

  private Examples examples(Iterator<Row> rows) {
    return new Examples() {
      private String uri = "";
      private Place place = new Place("", 0);

      @Override
      public @Nullable Example next() throws IOException {
        if (!rows.hasNext()) {
          return null;
        }
        Row row = rows.next();
        String file = row.getString(positions.size() + 1);
        if (!file.equals(uri)) {
          uri = file;
          place = new Place(new Path(URI.create(uri)).toString(), 0);
        }
        return parse(row, place);
      }
    };
  }

  /**
   * The features, the label, the file, and for a trained model every column. Others are never read.
   */
  private Dataset<Row> select(SparkSession spark, Reading reading) {
    List<Column> selected = new ArrayList<>();
    for (int i = 0; i < positions.size(); i++) {
      StructField field = schema.fields()[positions.get(i)];
      Feature feature = columns.features().get(i);
      boolean typed =
          feature.kind() == Feature.Kind.VECTOR
              || field.dataType() instanceof NumericType
              || field.dataType() instanceof BooleanType;
      selected.add(column(field.name()).cast(typed ? feature.type() : DataTypes.StringType));
    }
    selected.add(
        label < 0 ? functions.lit("") : column(schema.fields()[label].name()).cast("string"));
    selected.add(functions.input_file_name().as("gradring_file"));
    selected.add(functions.monotonically_increasing_id().as("gradring_row"));
    selected.add(functions.input_file_block_start().as("gradring_split"));
    if (!columns.request().trained().isEmpty()) {
      selected.add(functions.col("*"));
    }
    Dataset<Row> rows =
        load(spark.read().schema(schema), files, format).select(selected.toArray(Column[]::new));
    // Spark reads the largest files first.
    return reading == Reading.ANY_ORDER || files.parts().size() == 1
        ? rows
        : rows.orderBy("gradring_file", "gradring_split", "gradring_row");
  }

  private Example parse(Row row, Place place) throws IOException {
    int count = positions.size();
    @Nullable Object[] values = new Object[count];
    for (int i = 0; i < count; i++) {
      values[i] = value(i, row.get(i), place);
    }
    return columns.example(
        place,
        Objects.toString(row.get(count), "null").strip(),
        values,
        IntStream.range(count + 4, row.size()).mapToObj(row::get).toList());
  }

  private @Nullable Object value(int feature, @Nullable Object stored, Place place)
      throws IOException {
    if (stored instanceof Double number && Double.isFinite(number)) {
      return number;
    }
    Feature expected = columns.features().get(feature);
    if (expected.kind() != Feature.Kind.VECTOR) {
      return columns.value(feature, String.valueOf(stored).strip(), place);
    }
    String subject = columns.subjects().get(feature);
    if (!(stored instanceof Vector vector)
        || !Double.isFinite(Vectors.norm(vector, Double.POSITIVE_INFINITY))) {
      if (columns.request().values().dropIncomplete()) {
        return null;
      }
      throw place.problem(
          ValueParser.missing(
              stored == null ? "null" : "NaN or infinity", "a value in " + subject));
    }
    if (vector.size() != expected.size()) {
      throw place.problem(
          "%s has a vector of %s numbers, and the training data's first has %s. Give them one length"
              .formatted(subject, vector.size(), expected.size()));
    }
    return vector;
  }
}
