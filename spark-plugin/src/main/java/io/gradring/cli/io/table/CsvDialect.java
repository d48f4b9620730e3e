package io.gradring.cli.io.table;

import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * How a CSV file marks its fields and comments.
 *
 * @param escape what stands before a quote in a quoted field: another quote, or Spark's backslash
 * @param comments whether lines that start with # are comments; null if the user has not said
 * @param rows what else such a line can be, once the table's columns are known
 */
record CsvDialect(char separator, char escape, @Nullable Boolean comments, @Nullable HashRows rows)
    implements Serializable {
  /** A line that starts with # is a row if it has so many fields, and lies below the header. */
  record HashRows(int columns, long headerLine) implements Serializable {
    boolean fit(List<String> fields) {
      return fields.size() >= columns && CsvTable.filled(fields) <= columns;
    }
  }

  static final String SEPARATORS = ",;\t|";
  static final int MAX_COLUMNS = 1 << 20;

  /** Splits records into fields, with the parser that Spark uses. */
  interface Splitter {
    List<String> split(String text, Place place) throws IOException;
  }

  CsvDialect(char separator, char escape, @Nullable Boolean comments) {
    this(separator, escape, comments, null);
  }

  /** The dialect of a table whose first column may hold text, and so may begin with #. */
  CsvDialect withRows(HashRows shape) {
    return comments == null ? new CsvDialect(separator, escape, null, shape) : this;
  }

  Splitter splitter() {
    CsvParserSettings settings = new CsvParserSettings();
    settings.getFormat().setDelimiter(separator);
    settings.getFormat().setQuoteEscape(escape);
    settings.setCommentProcessingEnabled(false);
    settings.setMaxCharsPerColumn(-1);
    settings.setMaxColumns(MAX_COLUMNS);
    settings.setNullValue("");
    settings.setEmptyValue("");
    settings.trimQuotedValues(true);
    CsvParser parser = new CsvParser(settings);
    return (text, place) -> {
      if (text.length() >= MAX_COLUMNS
          && StringUtils.countMatches(text, separator) >= MAX_COLUMNS) {
        throw place.problem(
            "there are more than " + MAX_COLUMNS + " columns. Save such data as LIBSVM");
      }
      String[] fields =
          parser.parseLine(separator == ' ' ? StringUtils.normalizeSpace(text) : text);
      return fields == null ? List.of() : Arrays.asList(fields);
    };
  }

  /**
   * Without {@code --comments}, throws for a line such as "#N/A,2,3", which could also be a row.
   */
  boolean isComment(String line, Place place) throws IOException {
    String text = line.stripLeading();
    if (Boolean.FALSE.equals(comments) || !text.startsWith("#")) {
      return false;
    }
    if (comments == null && !text.startsWith("# ") && StringUtils.containsAny(text, SEPARATORS)) {
      throw place.problem(
          Place.quote(text) + " may be a comment or a row. Give --comments yes or --comments no");
    }
    return rows == null
        || place.line() <= rows.headerLine()
        || !rows.fit(splitter().split(text.strip(), place));
  }

  /** Whether a line, which may itself start in a quoted field, ends in one. */
  boolean endsInQuotes(String line, boolean startsInQuotes) {
    if (line.indexOf('"') < 0) {
      return startsInQuotes;
    }
    boolean quoted = startsInQuotes;
    boolean atFieldStart = !quoted;
    for (int i = 0; i < line.length(); i++) {
      char c = line.charAt(i);
      if (!quoted) {
        quoted = c == '"' && atFieldStart;
        atFieldStart = c == separator || (atFieldStart && c <= ' ');
      } else if (c == escape
          && i + 1 < line.length()
          && (line.charAt(i + 1) == '"' || line.charAt(i + 1) == escape)) {
        i++;
      } else if (c == '"') {
        // A quote that opens a later row's field does not close a stray one.
        quoted =
            startsInQuotes
                && i + 1 < line.length()
                && line.charAt(i + 1) != separator
                && line.charAt(i + 1) > ' ';
        if (quoted) {
          return true;
        }
      }
    }
    return quoted;
  }
}
