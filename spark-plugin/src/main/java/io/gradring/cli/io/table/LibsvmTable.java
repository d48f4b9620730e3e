package io.gradring.cli.io.table;

import java.io.IOException;
import java.util.List;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Lines of a label and {@code index:value} pairs. Spark reads the lines. Its LIBSVM source is not
 * used, since it takes no tabs, query ids, comments after a row, or indices out of order or from 0.
 *
 * @param declared the value of {@code --features}, or 0
 */
public record LibsvmTable(TextFiles text, int firstIndex, int declared, Columns columns)
    implements Table {
  /** One mistyped index should not ask for gigabytes of weights. */
  private static final int MAX_UNDECLARED_FEATURES = 1 << 22;

  private static final Pattern START =
      Pattern.compile("\\s*[^\\s#,;|]+\\s+(qid|\\d+):[^\\s:;|]+(\\s|$)");

  public static boolean resembles(TextFiles text) throws IOException {
    return text.sample(null).stream().anyMatch(line -> START.matcher(line.text()).lookingAt());
  }

  public static LibsvmTable of(TextFiles text, int firstIndex, int declared, ColumnRequest request)
      throws IOException {
    List<Feature> features =
        request.trained().isEmpty() ? List.of(Feature.vector(declared)) : request.trained();
    if (features.size() > 1 || features.get(0).kind() != Feature.Kind.VECTOR) {
      throw new IOException(
          "%s is a LIBSVM file, but the model was trained on a table. Give %s such a table"
              .formatted(text.files().path(), text.files().flag()));
    }
    return new LibsvmTable(
        text,
        firstIndex,
        declared,
        new Columns(
            request,
            request.target() == ColumnRequest.Target.NONE ? null : "label",
            features,
            List.of("the features")));
  }

  @Override
  public DataFiles files() {
    return text.files();
  }

  @Override
  public StructType schema() {
    return new StructType().add("label", "string");
  }

  @Override
  public String describe() {
    return "LIBSVM with indices from " + firstIndex;
  }

  @Override
  public <T> JavaRDD<T> read(
      SparkSession spark, Reading reading, FlatMapFunction<Examples, T> task) {
    return text.read(spark, reading, null, lines -> task.call(lines.parsedBy(this::parse)));
  }

  private @Nullable Example parse(String line, Place place) throws IOException {
    ValueParser values = columns.request().values();
    String[] words = StringUtils.split(StringUtils.substringBefore(line, "#"));
    if (words.length == 0) {
      return null;
    }
    if (StringUtils.containsAny(words[0], values.decimalComma() ? ":" : ":,")) {
      throw place.problem(
          "it starts with %s, not with one label. For a CSV file, give --format csv"
              .formatted(Place.quote(words[0])));
    }
    TreeMap<Integer, Double> entries = new TreeMap<>();
    for (int i = words.length > 1 && words[1].startsWith("qid:") ? 2 : 1; i < words.length; i++) {
      String index = StringUtils.substringBefore(words[i], ":");
      if (!words[i].contains(":") || !StringUtils.isNumeric(index)) {
        throw place.problem(
            Place.quote(words[i])
                + " is not INDEX:VALUE. Give --skip-lines for a title, or --format csv for a CSV"
                + " file");
      }
      double value =
          values.number(
              words[i].substring(index.length() + 1),
              place,
              "feature " + index,
              "Correct it, or give --format csv for a CSV file");
      if (entries.put(position(index, place), value) != null) {
        throw place.problem("the index " + index + " comes twice. Keep one");
      }
    }
    int size = entries.isEmpty() ? 0 : entries.lastKey() + 1;
    int trained = columns.features().get(0).size();
    if (trained > 0 && size > trained) {
      throw place.problem(
          "there are %s features, but the training data has %s".formatted(size, trained)
              + ". Train with --features and the number in both");
    }
    Vector features =
        Vectors.sparse(
            Math.max(size, trained),
            entries.keySet().stream().mapToInt(Integer::intValue).toArray(),
            entries.values().stream().mapToDouble(Double::doubleValue).toArray());
    return columns.example(
        place,
        words[0],
        new @Nullable Object[] {entries.containsValue(Double.NaN) ? null : features},
        List.of(words[0]));
  }

  private int position(String index, Place place) throws IOException {
    double position = ValueParser.plain(index) - firstIndex;
    if (position < 0) {
      throw place.problem("there is an index 0, but LIBSVM counts from 1. Give --zero-based");
    }
    int most =
        declared > 0
            ? declared
            : Math.max(MAX_UNDECLARED_FEATURES, columns.features().get(0).size());
    if (position < most) {
      return (int) position;
    }
    throw place.problem(
        "the index %s lies beyond %s features".formatted(Place.quote(index), most)
            + ". If it is right, give --features with their number");
  }
}
