package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.mutable.MutableInt;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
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
    implements LineTable {
  enum Header {
    NONE,
    IN_THE_FIRST_FILE,
    IN_EVERY_FILE
  }

  /** Spark takes seconds to plan a wider row, so it hands such records over whole. */
  private static final int MAX_SPARK_COLUMNS = 1000;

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
  public Dataset<Row> read(SparkSession spark) throws IOException {
    return SparkCsvReader.fields(spark, text, dialect, sparkColumns());
  }

  /**
   * With one column, a record never fits, and comes whole. Spark does not take a run of spaces as
   * one.
   */
  private int sparkColumns() {
    return names.size() > MAX_SPARK_COLUMNS || separator() == ' ' ? 1 : names.size();
  }

  @Override
  public RowParser parser(FileSplit split) throws IOException {
    Place place = new Place(split.path().toString(), 0);
    CsvDialect.Splitter splitter = dialect.splitter();
    RecordParser records = new RecordParser(split.start() == 0);
    MutableInt title = new MutableInt(split.start() == 0 ? titleRecords(split.path()) : 0);
    int width = sparkColumns();
    return row -> {
      String raw = StringUtils.remove(row.getString(width), TextFiles.BYTE_ORDER_MARK);
      if (raw != null && dialect.mayBeComment(raw) && !dialect.hasFieldsOfRow(raw, place)) {
        return null;
      }
      List<String> fields =
          raw == null ? fields(row, width, splitter, place) : splitter.split(raw.strip(), place);
      boolean isAboveRows = title.intValue() > 0 || (header != Header.NONE && records.first);
      if (isAboveRows && dialect.rows() != null && isComment(fields)) {
        return null;
      }
      return filled(fields) == 0 || (title.intValue() > 0 && title.decrementAndGet() >= 0)
          ? null
          : records.parse(fields, place);
    };
  }

  private static boolean isComment(List<String> fields) {
    return !fields.isEmpty() && fields.get(0).startsWith("# ");
  }

  private static List<String> fields(Row row, int width, CsvDialect.Splitter splitter, Place place)
      throws IOException {
    String[] fields = new String[width];
    Arrays.setAll(fields, i -> StringUtils.trimToEmpty(row.getString(i)));
    // Spark takes a quote behind a byte-order mark for text.
    if (fields[0].startsWith(TextFiles.BYTE_ORDER_MARK)) {
      fields[0] = String.join("", splitter.split(fields[0].substring(1), place));
    }
    return Arrays.asList(fields);
  }

  /** How many records that are not empty Spark finds in the lines to be skipped. */
  private int titleRecords(Path file) throws IOException {
    int records = 0;
    boolean quoted = false;
    for (String line : text.skipped() == 0 ? List.<String>of() : text.title(file)) {
      if (quoted || !dialect.mayBeComment(line)) {
        records += quoted || StringUtils.containsOnly(line, separator() + " \t\"") ? 0 : 1;
        quoted = dialect.endsInQuotes(line, quoted);
      }
    }
    if (quoted) {
      throw new Place(file.toString(), text.skipped())
          .problem(
              "a quote is not closed in the lines that --skip-lines passes over. Remove it, or skip"
                  + " more");
    }
    return records;
  }

  @Override
  public void readLines(Path file, ExampleConsumer consumer) throws IOException {
    CsvDialect.Splitter splitter = dialect.splitter();
    RecordParser records = new RecordParser(true);
    text.read(
        file,
        dialect,
        record -> {
          List<String> fields = splitter.split(record.text(), record.place());
          Example example = filled(fields) == 0 ? null : records.parse(fields, record.place());
          if (example != null) {
            consumer.accept(example);
          }
          return true;
        });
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
  private final class RecordParser {
    private boolean first;

    RecordParser(boolean startsFile) {
      first = startsFile;
    }

    @Nullable Example parse(List<String> fields, Place place) throws IOException {
      boolean startsFile = first;
      first = false;
      int filled = filled(fields);
      if (header != Header.NONE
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
            "there are "
                + filled
                + " fields, but the first line has "
                + names.size()
                + (separator() == ','
                        && filled > names.size()
                        && SPLIT_NUMBER.matcher(String.join(",", fields)).find()
                    ? ". If a number has a comma between thousands, remove it. Or else correct"
                    : ". Correct")
                + " the row, or give --separator, or --skip-lines for a title");
      }
      @Nullable Object[] values = new Object[positions.size()];
      for (int i = 0; i < values.length; i++) {
        values[i] = columns.value(i, fields.get(positions.get(i)), place);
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
