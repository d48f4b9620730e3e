package io.gradring.cli.io.text;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.linalg.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * The CSV layout that all files of a data set share.
 *
 * @param header empty if the first file has none
 * @param headerInEveryFile if false, a file may leave out the header
 * @param columns each column's name in error messages
 */
record CsvFormat(
    ValueParser valueParser,
    char separator,
    TextFileOptions.@Nullable YesOrNo comments,
    List<String> header,
    boolean headerInEveryFile,
    List<String> columns,
    int label,
    List<Integer> features)
    implements TextFormat {
  private static final Pattern SPLIT_NUMBER = Pattern.compile("(^|,)[+-]?\\d{1,3},\\d{3}([.,]|$)");

  @Override
  public LineParser parser() {
    CsvSplitter splitter = new CsvSplitter(separator);
    return new LineParser() {
      private boolean started;

      @Override
      public @Nullable ParsedRow parse(NumberedLine line) throws IOException {
        List<String> fields = CsvSplitter.isComment(line, comments) ? List.of() : splitter.of(line);
        if (fields.isEmpty()) {
          return null;
        }
        boolean first = !started;
        started = true;
        if (fields.equals(header)) {
          return null;
        }
        if (first
            && (headerInEveryFile
                || (!header.isEmpty()
                    && features.stream()
                        .allMatch(
                            i -> i < fields.size() && CsvFormatDetector.isName(fields.get(i)))))) {
          throw line.problem(
              "the header is not the first file's. All files of --data and --test-data need the"
                  + " same columns in the same order");
        }
        return example(line, fields);
      }
    };
  }

  @Override
  public String describe() {
    return "CSV with "
        + (header.isEmpty() ? "no" : "a")
        + " header and the label in "
        + columns.get(label);
  }

  private ParsedRow example(NumberedLine line, List<String> fields) throws IOException {
    // Empty trailing fields, which the splitter drops, are missing values. Too few separators are
    // an error.
    if (fields.size() > columns.size()
        || (fields.size() < columns.size()
            && StringUtils.countMatches(line.text(), separator) + 1 < columns.size())) {
      throw line.problem(
          "there are "
              + fields.size()
              + " fields, but the first line has "
              + columns.size()
              + (separator == ','
                      && fields.size() > columns.size()
                      && SPLIT_NUMBER.matcher(line.text()).find()
                  ? ". If a number has a comma between thousands, remove it. Or else correct"
                  : ". Correct")
              + " the row, or give --separator, or --skip-lines for a title");
    }
    String name = valueParser.label(field(fields, label), line);
    double[] row = new double[features.size()];
    for (int i = 0; i < row.length; i++) {
      int column = features.get(i);
      row[i] =
          valueParser.number(
              field(fields, column),
              line,
              columns.get(column),
              "Give --label if this column is the label, --ignore to leave it out, or --header yes"
                  + " for a header");
    }
    return new ParsedRow(
        line, Arrays.stream(row).anyMatch(Double::isNaN) ? null : name, Vectors.dense(row));
  }

  private static String field(List<String> fields, int column) {
    return column < fields.size() ? fields.get(column) : "";
  }
}
