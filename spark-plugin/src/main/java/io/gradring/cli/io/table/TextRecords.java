package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.Objects;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/** The records of a text file or of a split of it, without comments and the skipped lines. */
final class TextRecords {
  interface Lines {
    /** Null at the end. */
    @Nullable String next() throws IOException;
  }

  interface Parser {
    /** Null for a record that is no row, such as a header. */
    @Nullable Example parse(String text, Place place) throws IOException;
  }

  static final int MAX_CHARACTERS = 1 << 23;

  private final TextFiles text;
  private final @Nullable CsvDialect dialect;
  private final Path file;
  private final String name;
  private final Lines lines;
  private final boolean startsFile;
  private long line;

  /** With no {@code dialect}, each line is a record. */
  TextRecords(
      TextFiles text, @Nullable CsvDialect dialect, Path file, Lines lines, boolean startsFile) {
    this.text = text;
    this.dialect = dialect;
    this.file = file;
    this.name = file.toString();
    this.lines = lines;
    this.startsFile = startsFile;
    // A later split lies below any title. Its errors are found again, with their true lines.
    this.line = startsFile ? 0 : Integer.MAX_VALUE;
  }

  boolean startsFile() {
    return startsFile;
  }

  Table.Examples parsedBy(Parser parser) {
    return () -> {
      for (TextRecord next = next(); next != null; next = next()) {
        Example example = parser.parse(next.text(), next.place());
        if (example != null) {
          return example;
        }
      }
      return null;
    };
  }

  /** Null at the end. */
  @Nullable TextRecord next() throws IOException {
    for (String first = nextLine(); first != null; first = nextLine()) {
      if (line <= text.skipped() || first.isBlank()) {
        continue;
      }
      Place place = new Place(name, line);
      checkDecoded(first, place);
      if (dialect == null || !dialect.isComment(first, place)) {
        boolean open = dialect != null && dialect.endsInQuotes(first, false);
        return new TextRecord(place, open ? closeQuote(first, place) : first);
      }
    }
    return null;
  }

  private String closeQuote(String first, Place place) throws IOException {
    StringBuilder whole = new StringBuilder(first);
    for (String more = nextLine();
        more != null && whole.length() < MAX_CHARACTERS;
        more = nextLine()) {
      checkDecoded(more, place);
      whole.append('\n').append(more);
      if (!Objects.requireNonNull(dialect).endsInQuotes(more, true)) {
        return whole.toString();
      }
    }
    throw place.problem("a quote is not closed. Remove it, or close it");
  }

  private void checkDecoded(String decoded, Place place) throws IOException {
    if (decoded.indexOf('\uFFFD') >= 0 || decoded.indexOf('\0') >= 0) {
      throw place.problem(
          "this is not "
              + text.encoding()
              + " text. Give --encoding, such as UTF-16 or windows-1252 for a file from Excel. A"
              + " workbook must be saved as CSV, and a gzipped file's name must end in .gz");
    }
  }

  private @Nullable String nextLine() throws IOException {
    try {
      String next = StringUtils.remove(lines.next(), '\uFEFF');
      line += next == null ? 0 : 1;
      return next;
    } catch (IOException e) {
      throw text.files().unreadable(file, e);
    }
  }
}
