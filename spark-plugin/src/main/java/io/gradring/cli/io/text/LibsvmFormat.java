package io.gradring.cli.io.text;

import java.io.IOException;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.linalg.Vectors;
import org.jspecify.annotations.Nullable;

/** Lines of a label and {@code index:value} pairs. {@code features} is 0 if it was not given. */
record LibsvmFormat(ValueParser valueParser, int firstIndex, int features) implements TextFormat {
  /** One mistyped index should not ask for gigabytes of weights. */
  private static final int MOST_UNDECLARED_FEATURES = 1 << 22;

  private static final Pattern START =
      Pattern.compile("\\s*[^\\s#,;|]+\\s+(qid|\\d+):[^\\s:;|]+(\\s|$)");

  static boolean resembles(NumberedLine line) {
    return START.matcher(line.text()).lookingAt();
  }

  @Override
  public LineParser parser() {
    return this::parse;
  }

  @Override
  public String describe() {
    return "LIBSVM with indices from " + firstIndex;
  }

  private @Nullable ParsedRow parse(NumberedLine line) throws IOException {
    String[] words = StringUtils.split(StringUtils.substringBefore(line.text(), "#"));
    if (words.length == 0) {
      return null;
    }
    if (StringUtils.containsAny(words[0], valueParser.decimalComma() ? ":" : ":,")) {
      throw line.problem(
          "it starts with "
              + NumberedLine.quote(words[0])
              + ", not with one label. For a CSV file, give --format csv");
    }
    String label = valueParser.label(words[0], line);
    TreeMap<Integer, Double> entries = new TreeMap<>();
    for (int i = words.length > 1 && words[1].startsWith("qid:") ? 2 : 1; i < words.length; i++) {
      String index = StringUtils.substringBefore(words[i], ":");
      if (!words[i].contains(":") || !StringUtils.isNumeric(index)) {
        throw line.problem(
            NumberedLine.quote(words[i])
                + " is not INDEX:VALUE. Give --skip-lines for a title, or --format csv for a CSV"
                + " file");
      }
      double value =
          valueParser.number(
              words[i].substring(index.length() + 1),
              line,
              "feature " + index,
              "Correct it, or give --format csv for a CSV file");
      if (entries.put(position(index, line), value) != null) {
        throw line.problem("the index " + index + " comes twice. Keep one");
      }
    }
    return new ParsedRow(
        line,
        entries.containsValue(Double.NaN) ? null : label,
        Vectors.sparse(
            Math.max(features, entries.isEmpty() ? 0 : entries.lastKey() + 1),
            entries.keySet().stream().mapToInt(Integer::intValue).toArray(),
            entries.values().stream().mapToDouble(Double::doubleValue).toArray()));
  }

  private int position(String index, NumberedLine line) throws IOException {
    double position = ValueParser.plain(index) - firstIndex;
    if (position < 0) {
      throw line.problem("there is an index 0, but LIBSVM counts from 1. Give --zero-based");
    }
    int most = features > 0 ? features : MOST_UNDECLARED_FEATURES;
    if (position < most) {
      return (int) position;
    }
    throw line.problem(
        "the index "
            + NumberedLine.quote(index)
            + " lies beyond "
            + most
            + " features. If it is right, give --features with their number");
  }
}
