package io.gradring.cli;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.linalg.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * Rows of fields, laid out alike in every file.
 *
 * @param header empty if the first file has none
 * @param headerInEveryFile else a file may also start with its first row
 * @param columns a name for messages, for each column
 */
record CsvFormat(
    Values values,
    char separator,
    FileOptions.@Nullable Answer comments,
    List<String> header,
    boolean headerInEveryFile,
    List<String> columns,
    int label,
    List<Integer> features)
    implements TextFormat {
  @Override
  public Parser parser() {
    CsvFields splitter = new CsvFields(separator);
    return new Parser() {
      private boolean started;

      @Override
      public @Nullable Example parse(Line line) throws IOException {
        List<String> fields = CsvFields.isComment(line, comments) ? List.of() : splitter.of(line);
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
                        .allMatch(i -> i < fields.size() && CsvLayout.isName(fields.get(i)))))) {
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

  private Example example(Line line, List<String> fields) throws IOException {
    // The fields that the splitter dropped are missing values; those that never were are not.
    if (fields.size() > columns.size()
        || (fields.size() < columns.size()
            && StringUtils.countMatches(line.text(), separator) + 1 < columns.size())) {
      throw line.problem(
          "there are "
              + fields.size()
              + " fields, but the first line has "
              + columns.size()
              + ". Correct the row, or give --separator, or --skip-lines for a title");
    }
    String name = values.label(field(fields, label), line);
    double[] row = new double[features.size()];
    for (int i = 0; i < row.length; i++) {
      int column = features.get(i);
      row[i] =
          values.number(
              field(fields, column),
              line,
              columns.get(column),
              "Give --label if this column is the label, --ignore to leave it out, or --header yes"
                  + " for a header");
    }
    return new Example(
        line, Arrays.stream(row).anyMatch(Double::isNaN) ? null : name, Vectors.dense(row));
  }

  private static String field(List<String> fields, int column) {
    return column < fields.size() ? fields.get(column) : "";
  }
}
