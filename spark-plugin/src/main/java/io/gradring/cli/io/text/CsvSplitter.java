package io.gradring.cli.io.text;

import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Splits CSV lines into fields. */
final class CsvSplitter {
  static final String SEPARATORS = ",;\t|";

  private static final int MOST_COLUMNS = 1 << 20;

  private final char separator;
  private final CsvParser parser;

  CsvSplitter(char separator) {
    this.separator = separator;
    CsvParserSettings settings = new CsvParserSettings();
    settings.getFormat().setDelimiter(separator);
    settings.setCommentProcessingEnabled(false);
    settings.setMaxCharsPerColumn(-1);
    settings.setMaxColumns(MOST_COLUMNS);
    settings.setNullValue("");
    settings.setEmptyValue("");
    settings.trimQuotedValues(true);
    parser = new CsvParser(settings);
  }

  /**
   * Without {@code --comments}, throws for a line such as "#N/A,2,3", which could also be a row.
   */
  static boolean isComment(NumberedLine line, TextFileOptions.@Nullable YesOrNo comments)
      throws IOException {
    String text = line.text().stripLeading();
    if (!text.startsWith("#") || comments == TextFileOptions.YesOrNo.NO) {
      return false;
    }
    if (comments == null && !text.startsWith("# ") && StringUtils.containsAny(text, SEPARATORS)) {
      throw line.problem(
          NumberedLine.quote(text)
              + " may be a comment or a row. Give --comments yes or --comments no");
    }
    return true;
  }

  /** The line's fields, without the empty ones that trailing separators leave. */
  List<String> of(NumberedLine line) throws IOException {
    if (StringUtils.countMatches(line.text(), '"') % 2 != 0) {
      throw line.problem("a quote is not closed. Remove it, or the line break in its field");
    }
    if (StringUtils.countMatches(line.text(), separator) >= MOST_COLUMNS) {
      throw line.problem(
          "there are more than " + MOST_COLUMNS + " columns. Save such data as LIBSVM");
    }
    String[] fields =
        parser.parseLine(separator == ' ' ? StringUtils.normalizeSpace(line.text()) : line.text());
    int count = fields == null ? 0 : fields.length;
    while (count > 0 && fields[count - 1].isEmpty()) {
      count--;
    }
    return count == 0 ? List.of() : Arrays.asList(fields).subList(0, count);
  }
}
