package io.gradring.cli.io.text;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;

/**
 * Infers separator, header and columns from the flags and the first lines. Where these are
 * ambiguous, the error names the flag to give.
 */
final class CsvFormatDetector {
  private final TextFileOptions.CsvOptions flags;
  private final NumberedLine first;
  private final char separator;
  private final List<String> top;
  private final List<List<String>> below = new ArrayList<>();

  private CsvFormatDetector(
      TextFileOptions.CsvOptions flags, ValueParser valueParser, List<NumberedLine> lines)
      throws IOException {
    this.flags = flags;
    first = lines.get(0);
    separator =
        flags.separator == null ? separator(first, valueParser) : flags.separatorCharacter();
    CsvSplitter splitter = new CsvSplitter(separator);
    top = new ArrayList<>(splitter.of(first));
    for (NumberedLine line : lines.subList(1, lines.size())) {
      below.add(splitter.of(line));
    }
  }

  static CsvFormat of(
      TextFileOptions.CsvOptions flags, ValueParser valueParser, List<NumberedLine> sample)
      throws IOException {
    List<NumberedLine> lines = new ArrayList<>();
    for (NumberedLine line : sample) {
      if (!CsvSplitter.isComment(line, flags.comments)
          && !StringUtils.containsOnly(line.text(), CsvSplitter.SEPARATORS + " \"")) {
        lines.add(line);
      }
    }
    if (lines.isEmpty()) {
      throw sample
          .get(0)
          .problem(
              "only comments and empty rows follow. Give --skip-lines if there are rows further"
                  + " down");
    }
    return new CsvFormatDetector(flags, valueParser, lines).format(valueParser);
  }

  static boolean isName(String field) {
    return !ValueParser.looksNumeric(field) && !ValueParser.isMissing(field);
  }

  private static char separator(NumberedLine line, ValueParser valueParser) throws IOException {
    String unquoted = line.text().strip().replaceAll("\"[^\"]*\"", "");
    String found =
        CsvSplitter.SEPARATORS
            .chars()
            .filter(c -> unquoted.indexOf(c) >= 0)
            .mapToObj(Character::toString)
            .collect(Collectors.joining());
    if (valueParser.decimalComma() && found.length() > 1) {
      found = found.replace(",", "");
    }
    if (found.length() != 1) {
      throw line.problem(
          NumberedLine.quote(line.text())
              + (found.isEmpty()
                  ? " has no comma, semicolon, tab or bar. Give --separator, or --skip-lines for a"
                      + " title"
                  : " has several kinds of separator. Give --separator, or --decimal-comma for"
                      + " decimal commas"));
    }
    return found.charAt(0);
  }

  private CsvFormat format(ValueParser valueParser) throws IOException {
    int label = labelColumn();
    Set<Integer> ignored = new HashSet<>();
    for (String column : flags.ignored) {
      ignored.add(find(column, "--ignore"));
    }
    if (ignored.contains(label)) {
      throw first.problem("--ignore names the label's column. Give --label for another");
    }
    List<Integer> features =
        IntStream.range(0, top.size())
            .filter(i -> i != label && !ignored.contains(i))
            .boxed()
            .toList();
    if (features.isEmpty()) {
      throw first.problem(
          "there is no column beside the label. Check --separator and --ignore, or give"
              + " --skip-lines for a title");
    }
    boolean header =
        flags.header == null
            ? startsWithHeader(label, features)
            : flags.header == TextFileOptions.YesOrNo.YES;
    for (int column : features) {
      if (header && top.get(column).isEmpty()) {
        throw first.problem(
            "column "
                + (column + 1)
                + " has no name, like the row numbers that pandas and R write. Name it, or give"
                + " --ignore "
                + (column + 1));
      }
    }
    List<String> columns =
        IntStream.range(0, top.size())
            .mapToObj(i -> "column " + (i + 1) + (header ? " (" + top.get(i) + ")" : ""))
            .toList();
    return new CsvFormat(
        valueParser,
        separator,
        flags.comments,
        header ? top : List.of(),
        flags.header == TextFileOptions.YesOrNo.YES,
        columns,
        label,
        features);
  }

  private int labelColumn() throws IOException {
    if (flags.label != null) {
      return find(flags.label, "--label");
    }
    return IntStream.range(0, top.size())
        .filter(i -> top.get(i).equalsIgnoreCase("label"))
        .findFirst()
        .orElse(top.size() - 1);
  }

  private int find(String column, String flag) throws IOException {
    if (column.matches("[1-9]\\d{0,6}") && Integer.parseInt(column) <= top.size()) {
      return Integer.parseInt(column) - 1;
    }
    if (Collections.frequency(top, column) != 1) {
      throw first.problem(
          flag
              + " "
              + column
              + " does not name one column of "
              + NumberedLine.quote(first.text())
              + ". Give a name, or a number from 1 to "
              + top.size());
    }
    return top.indexOf(column);
  }

  private boolean startsWithHeader(int label, List<Integer> features) throws IOException {
    if (features.stream().noneMatch(i -> ValueParser.looksNumeric(top.get(i)))
        && features.stream()
            .anyMatch(i -> isName(top.get(i)) && !ValueParser.looksFormatted(top.get(i)))) {
      return true;
    }
    // Columns may be named by numbers: pandas counts them from 0.
    boolean counts =
        IntStream.range(0, top.size()).allMatch(i -> top.get(i).equals(Integer.toString(i)));
    boolean loneLabel =
        isName(top.get(label)) && below.stream().noneMatch(row -> row.contains(top.get(label)));
    if (counts || loneLabel) {
      throw first.problem(
          NumberedLine.quote(first.text())
              + " may be a header or a row. Give --header yes or --header no");
    }
    return false;
  }
}
