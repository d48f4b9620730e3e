package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * CSV files of one layout.
 *
 * @param names from the header, or else Spark's: _c0, _c1 and so on
 * @param label the label's position, or -1
 * @param positions the position of each feature
 */
public record CsvTable(
    TextFiles text,
    CsvDialect dialect,
    Header header,
    List<String> names,
    int label,
    List<Integer> positions,
    Columns columns)
    implements Table {
  enum Header {
    NONE,
    IN_THE_FIRST_FILE,
    IN_EVERY_FILE
  }

  private static final Pattern SPLIT_NUMBER = Pattern.compile("(^|,)[+-]?\\d{1,3},\\d{3}([.,]|$)");

  /** Other files of this layout, for the model that this table trains. */
  public CsvTable over(TextFiles other) {
    return new CsvTable(
        other,
        dialect,
        header,
        names,
        label,
        positions,
        new Columns(
            columns.request().like(columns.labelName(), columns.features()),
            columns.labelName(),
            columns.features(),
            columns.subjects()));
  }

  public char separator() {
    return dialect.separator();
  }

  @Override
  public DataFiles files() {
    return text.files();
  }

  @Override
  public StructType schema() {
    return new StructType(
        names.stream()
            .map(name -> DataTypes.createStructField(name, DataTypes.StringType, true))
            .toArray(StructField[]::new));
  }

  @Override
  public String describe() {
    return "CSV with "
        + (header == Header.NONE ? "no" : "a")
        + " header"
        + (label < 0
            ? ""
            : " and the label in "
                + Columns.subject(label, header == Header.NONE ? null : names.get(label)));
  }

  @Override
  public <T> JavaRDD<T> read(
      SparkSession spark, Reading reading, FlatMapFunction<Examples, T> task) {
    return text.read(
        spark,
        reading,
        dialect,
        records -> task.call(records.parsedBy(new RecordParser(records.startsFile()))));
  }

  /** The number of fields, without the empty ones that trailing separators leave. */
  static int filled(List<String> fields) {
    int count = fields.size();
    while (count > 0 && fields.get(count - 1).isEmpty()) {
      count--;
    }
    return count;
  }

  /** Parses the records of one split in order, and passes over headers. */
  private final class RecordParser implements TextRecords.Parser {
    private final CsvDialect.Splitter splitter = dialect.splitter();
    private final int[] features = positions.stream().mapToInt(Integer::intValue).toArray();
    private boolean first;

    RecordParser(boolean startsFile) {
      first = startsFile;
    }

    @Override
    public @Nullable Example parse(String line, Place place) throws IOException {
      List<String> fields = splitter.split(line, place);
      int filled = filled(fields);
      if (filled == 0) {
        return null;
      }
      boolean startsFile = first;
      first = false;
      if (header != Header.NONE
          && fields.get(0).equalsIgnoreCase(names.get(0))
          && filled == filled(names)
          && IntStream.range(0, filled)
              .allMatch(i -> fields.get(i).equalsIgnoreCase(names.get(i)))) {
        return null;
      }
      if (startsFile
          && (header == Header.IN_EVERY_FILE
              || (header != Header.NONE && hasNamesForNumbers(fields)))) {
        throw place.problem(
            "the header is not the first file's. All files of --data and --test-data need the same"
                + " columns in the same order");
      }
      if (filled > names.size() || fields.size() < names.size()) {
        throw place.problem(
            "there are %s fields, but the first line has %s".formatted(filled, names.size())
                + (separator() == ','
                        && filled > names.size()
                        && SPLIT_NUMBER.matcher(String.join(",", fields)).find()
                    ? ". If a number has a comma between thousands, remove it. Or else correct"
                    : ". Correct")
                + " the row, or give --separator, or --skip-lines for a title");
      }
      @Nullable Object[] values = new Object[positions.size()];
      for (int i = 0; i < values.length; i++) {
        values[i] = columns.value(i, fields.get(features[i]), place);
      }
      return columns.example(
          place, label < 0 ? "" : fields.get(label), values, fields.subList(0, names.size()));
    }

    private boolean hasNamesForNumbers(List<String> fields) {
      return IntStream.range(0, positions.size())
          .filter(i -> columns.features().get(i).kind() == Feature.Kind.NUMBER)
          .map(positions::get)
          .allMatch(i -> i < fields.size() && CsvDetector.isName(fields.get(i)));
    }
  }
}
