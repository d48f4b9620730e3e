package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Infers separator, header and columns from the flags and the first records. Where these are
 * ambiguous, the error names the flag to give.
 */
public final class CsvDetector {
  /** What the user has said; null leaves it to the file. */
  public record Choices(
      @Nullable Character separator, @Nullable Boolean header, @Nullable Boolean comments) {}

  private final ColumnRequest request;
  private final Place place;
  private final String line;
  private final List<String> top;
  private final List<List<String>> below;

  private CsvDetector(ColumnRequest request, TextRecord first, List<List<String>> rows) {
    this.request = request;
    place = first.place();
    line = first.text();
    top = rows.get(0).subList(0, CsvTable.filled(rows.get(0)));
    below = rows.subList(1, rows.size());
  }

  public static CsvTable detect(TextFiles text, Choices choices, ColumnRequest request)
      throws IOException {
    CsvDialect dialect = dialect(text, choices, request.values());
    CsvDialect.Splitter splitter = dialect.splitter();
    List<TextRecord> records =
        text.sample(dialect).stream().filter(record -> !isEmpty(record)).toList();
    List<List<String>> rows = new ArrayList<>();
    for (TextRecord record : records) {
      rows.add(splitter.split(record.text(), record.place()));
    }
    return new CsvDetector(request, records.get(0), rows).table(text, dialect, choices.header());
  }

  static boolean isName(String field) {
    return !ValueParser.looksNumeric(field) && !ValueParser.isMissing(field);
  }

  private static boolean isEmpty(TextRecord record) {
    return StringUtils.containsOnly(record.text(), CsvDialect.SEPARATORS + " \"");
  }

  private static CsvDialect dialect(TextFiles text, Choices choices, ValueParser values)
      throws IOException {
    CsvDialect commas = new CsvDialect(',', '"', choices.comments());
    List<TextRecord> sample = text.sample(null);
    if (sample.isEmpty()) {
      throw text.files().noRows();
    }
    int start = 0;
    while (isEmpty(sample.get(start))
        || commas.isComment(sample.get(start).text(), sample.get(start).place())) {
      if (++start == sample.size()) {
        throw sample
            .get(0)
            .place()
            .problem(
                "only comments and empty rows follow. Give --skip-lines if there are rows further"
                    + " down");
      }
    }
    String lines =
        sample.stream().skip(start).map(TextRecord::text).collect(Collectors.joining("\n"));
    char separator =
        choices.separator() == null
            ? separator(lines, sample.get(start), values)
            : choices.separator();
    // Where quotes are doubled, the first of a pair or a field's last may also follow a backslash.
    String end = "\\s*(?:" + Pattern.quote(String.valueOf(separator)) + "|$)";
    boolean backslash =
        Pattern.compile("(?m)\\\\\"(?!" + end + "|\"(?!" + end + "))").matcher(lines).find();
    return new CsvDialect(separator, backslash ? '\\' : '"', choices.comments());
  }

  private static char separator(String lines, TextRecord first, ValueParser values)
      throws IOException {
    String unquoted =
        StringUtils.substringBefore(
                lines.replaceAll("(?<![^" + CsvDialect.SEPARATORS + " \"])\"[^\"]*\"", ""), "\n")
            .strip();
    String found =
        CsvDialect.SEPARATORS
            .chars()
            .filter(c -> unquoted.indexOf(c) >= 0)
            .mapToObj(Character::toString)
            .collect(Collectors.joining());
    if (values.decimalComma() && found.length() > 1) {
      found = found.replace(",", "");
    }
    if (found.length() != 1) {
      throw first
          .place()
          .problem(
              Place.quote(first.text())
                  + (found.isEmpty()
                      ? " has no comma, semicolon, tab or bar. Give --separator, or --skip-lines"
                          + " for a title"
                      : " has several kinds of separator. Give --separator, or --decimal-comma for"
                          + " decimal commas"));
    }
    return found.charAt(0);
  }

  private CsvTable table(TextFiles text, CsvDialect dialect, @Nullable Boolean declared)
      throws IOException {
    List<String> unnamed = IntStream.range(0, top.size()).mapToObj(i -> "_c" + i).toList();
    boolean header;
    ColumnRequest.Selection chosen;
    if (request.trained().isEmpty()) {
      chosen = request.select(top, place, line);
      header = declared == null ? startsWithHeader(chosen) : declared;
    } else {
      String needed = request.trained().get(0).name();
      header = declared == null ? top.contains(needed) || !needed.matches("_c\\d+") : declared;
      chosen = request.select(header ? top : unnamed, place, line);
    }
    List<String> names = header ? List.copyOf(top) : unnamed;
    List<Feature> features = new ArrayList<>();
    List<String> subjects = new ArrayList<>();
    for (int column : chosen.features()) {
      if (names.get(column).isEmpty()) {
        throw place.problem(
            "column "
                + (column + 1)
                + " has no name, like the row numbers that pandas and R write. Name it, or give"
                + " --ignore "
                + (column + 1));
      }
      boolean isText =
          request.encodes() && (chosen.text().contains(column) || isMostlyText(column, header));
      features.add(
          new Feature(names.get(column), isText ? Feature.Kind.TEXT : Feature.Kind.NUMBER, 1));
      subjects.add(Columns.subject(column, header ? names.get(column) : null));
    }
    List<Feature> read = request.trained().isEmpty() ? features : request.trained();
    int leading = chosen.features().indexOf(0);
    boolean hasNumberFirst =
        leading < 0
            ? valuesBelow(0).findAny().isPresent()
                && valuesBelow(0).allMatch(ValueParser::looksNumeric)
            : read.get(leading).kind() == Feature.Kind.NUMBER;
    return new CsvTable(
        text,
        hasNumberFirst
            ? dialect
            : dialect.withRows(new CsvDialect.HashRows(names.size(), header ? place.line() : 0)),
        !header
            ? CsvTable.Header.NONE
            : declared == null ? CsvTable.Header.IN_THE_FIRST_FILE : CsvTable.Header.IN_EVERY_FILE,
        names,
        chosen.label(),
        chosen.features(),
        new Columns(
            request, chosen.label() < 0 ? null : names.get(chosen.label()), read, subjects));
  }

  /** A few typing errors among numbers must get a message, and not turn them into categories. */
  private boolean isMostlyText(int column, boolean header) {
    List<String> values =
        Stream.concat(header ? Stream.empty() : Stream.of(top.get(column)), valuesBelow(column))
            .filter(value -> !ValueParser.isMissing(value))
            .toList();
    return 2 * values.stream().filter(value -> !ValueParser.looksFormatted(value)).count()
        > values.size();
  }

  private Stream<String> valuesBelow(int column) {
    return below.stream()
        .filter(row -> column < row.size() && !row.subList(0, CsvTable.filled(row)).equals(top))
        .map(row -> row.get(column));
  }

  private boolean startsWithHeader(ColumnRequest.Selection chosen) throws IOException {
    List<String> features = chosen.features().stream().map(top::get).toList();
    boolean ambiguous;
    if (features.stream().noneMatch(ValueParser::looksNumeric)
        && features.stream()
            .anyMatch(field -> isName(field) && !ValueParser.looksFormatted(field))) {
      // In a table of text alone, a first row looks like a header too, but its values come again.
      ambiguous =
          request.encodes()
              && 2
                      * chosen.features().stream()
                          .filter(i -> valuesBelow(i).anyMatch(top.get(i)::equals))
                          .count()
                  > features.size();
      if (!ambiguous) {
        return true;
      }
    } else {
      // Columns may be named by numbers: pandas counts them from 0.
      boolean counts =
          IntStream.range(0, top.size()).allMatch(i -> top.get(i).equals(Integer.toString(i)));
      String label = chosen.label() < 0 ? "" : top.get(chosen.label());
      ambiguous = counts || (isName(label) && below.stream().noneMatch(row -> row.contains(label)));
    }
    if (ambiguous) {
      throw place.problem(
          Place.quote(line) + " may be a header or a row. Give --header yes or --header no");
    }
    return false;
  }
}
