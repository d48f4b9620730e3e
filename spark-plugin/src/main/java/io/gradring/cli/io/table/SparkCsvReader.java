package io.gradring.cli.io.table;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.input_file_name;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Sets up Spark's CSV reader for text files. A row has a string for each column, and then the raw
 * record.
 */
final class SparkCsvReader {

  /** A longer title may reach beyond a file's first split. */
  private static final int MAX_SKIPPED_IN_A_SPLIT = 100;

  private static final String SPANS_LINES = "spans lines";
  private static final String HASH_ROW = "a row starts with #";

  private SparkCsvReader() {}

  /** Whole lines, in the first column. Unlike Spark's text reader, this one takes any encoding. */
  static Dataset<Row> lines(SparkSession spark, TextFiles text) throws IOException {
    return load(reader(spark, text, 1, false).option("sep", "\u0001").option("quote", ""), text);
  }

  /** The raw record is null, unless the record has more or fewer fields than {@code width}. */
  static Dataset<Row> fields(SparkSession spark, TextFiles text, CsvDialect dialect, int width)
      throws IOException {
    List<String> findings = findUnusual(spark, text, dialect);
    DataFrameReader reader =
        reader(spark, text, width, findings.contains(SPANS_LINES)).options(dialect.sparkOptions());
    boolean dropsComments = dialect.mayBeComment("#") && !findings.contains(HASH_ROW);
    return load(dropsComments ? reader.option("comment", "#") : reader, text);
  }

  private static DataFrameReader reader(
      SparkSession spark, TextFiles text, int width, boolean spansLines) {
    StructField[] columns =
        IntStream.rangeClosed(0, width)
            .mapToObj(
                i ->
                    DataTypes.createStructField(
                        i < width ? "field" + i : "raw", DataTypes.StringType, true))
            .toArray(StructField[]::new);
    return spark
        .read()
        .schema(new StructType(columns))
        .option("columnNameOfCorruptRecord", "raw")
        .option("encoding", text.encoding())
        // With this a file is one split.
        .option(
            "multiLine",
            spansLines || !endsLinesInOneByte(text) || text.skipped() > MAX_SKIPPED_IN_A_SPLIT);
  }

  private static Dataset<Row> load(DataFrameReader reader, TextFiles text) throws IOException {
    text.files().refuseHidden();
    return text.files().reading(() -> reader.csv(paths(text)));
  }

  private static String[] paths(TextFiles text) {
    return text.files().parts().stream().map(DataFiles::literal).toArray(String[]::new);
  }

  private static boolean endsLinesInOneByte(TextFiles text) {
    return Charset.forName(text.encoding())
        .decode(ByteBuffer.wrap(new byte[] {'\n'}))
        .toString()
        .equals("\n");
  }

  /**
   * Finds quoted fields that span lines, and rows that start with #. Throws for what Spark would
   * misread in silence, such as an open quote.
   */
  private static List<String> findUnusual(SparkSession spark, TextFiles text, CsvDialect dialect)
      throws IOException {

    JavaRDD<String> unusual =
        text.files()
            .reading(
                () ->
                    spark
                        .read()
                        .text(paths(text))
                        .select(col("value"), input_file_name())
                        .javaRDD())
            .filter(row -> isUnusual(row.getString(0), dialect))
            .map(row -> row.getString(1))
            .distinct();
    List<String> findings =
        text.files()
            .reading(
                unusual.flatMap(
                        uri -> inspect(text, new FileSplit(uri, 0).path(), dialect).iterator())
                    ::collect);
    for (String finding : findings) {
      if (!finding.equals(SPANS_LINES) && !finding.equals(HASH_ROW)) {
        throw new IOException(finding);
      }
    }
    return findings;
  }

  /** Whether the line's meaning depends on the lines before it, or it is not UTF-8. */
  private static boolean isUnusual(String line, CsvDialect dialect) {
    return dialect.mayBeComment(line)
        || TextFiles.isUndecodable(line)
        || (line.indexOf('"') >= 0 && dialect.endsInQuotes(line, false));
  }

  /** Returns the findings, or an error's message: Spark would retry a task that throws. */
  private static Set<String> inspect(TextFiles text, Path file, CsvDialect dialect) {
    Set<String> findings = new HashSet<>();
    try {
      text.read(
          file,
          dialect,
          record -> {
            if (record.text().contains("\n")) {
              findings.add(SPANS_LINES);
            }
            if (dialect.mayBeComment(record.text())) {
              findings.add(HASH_ROW);
            }
            return true;
          });
    } catch (IOException e) {
      return Set.of(String.valueOf(e.getMessage()));
    }
    return findings;
  }
}
