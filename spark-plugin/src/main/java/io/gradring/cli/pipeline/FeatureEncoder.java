package io.gradring.cli.pipeline;

import static io.gradring.cli.pipeline.ColumnNames.inner;
import static org.apache.spark.sql.functions.col;

import io.gradring.cli.io.TrainingData;
import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.ValueParser;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.MaxAbsScaler;
import org.apache.spark.ml.feature.OneHotEncoder;
import org.apache.spark.ml.feature.SQLTransformer;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Fits the stages that turn a table's columns into one vector of scaled numbers. */
public final class FeatureEncoder {
  /** The category of a missing text. */
  static final String MISSING = "?";

  /** Spark's time to plan each stage grows faster than the number of columns. */
  private static final int MAX_COLUMNS = 1000;

  /** What the model needs of its features. */
  public enum Form {
    /** The intercept stands for the mean of each number, and for the most common category. */
    WITH_INTERCEPT,
    WITHOUT_INTERCEPT,
    /** The model measures distances, so all categories should be equally far apart. */
    DISTANCES
  }

  private final List<Feature> features;
  private final Form form;
  private final List<Transformer> stages = new ArrayList<>();

  /** The vectors that make up the result. */
  private final List<String> parts = new ArrayList<>();

  private final List<String> constant = new ArrayList<>();
  private final Map<String, Integer> categories = new LinkedHashMap<>();
  private Dataset<Row> rows;
  private int width;

  private FeatureEncoder(List<Feature> features, Form form, Dataset<Row> rows) {
    this.features = features;
    this.form = form;
    this.rows = rows;
  }

  /** Call it before {@link TrainingData#loadColumns}. */
  public static void check(List<Feature> features) throws IOException {
    if (features.size() > MAX_COLUMNS) {
      throw new IOException(
          "--pipeline takes up to "
              + MAX_COLUMNS
              + " columns, and --data has "
              + features.size()
              + ". Put the numbers in one vector column, or give --out for a model alone");
    }
    ColumnNames.check(features);
  }

  public static FeatureEncoder fit(TrainingData data, Dataset<Row> rows, Form form)
      throws IOException {
    Map<Boolean, List<Feature>> byUse =
        IntStream.range(0, data.features().size())
            .boxed()
            .collect(
                Collectors.partitioningBy(
                    data::varies, Collectors.mapping(data.features()::get, Collectors.toList())));
    FeatureEncoder encoder = new FeatureEncoder(byUse.getOrDefault(true, List.of()), form, rows);
    byUse.getOrDefault(false, List.of()).forEach(feature -> encoder.constant.add(feature.name()));
    encoder.cleanColumns(
        IntStream.range(0, data.features().size())
            .filter(data::varies)
            .mapToObj(data::tick)
            .toList());
    encoder.scaleNumbers();
    encoder.encodeText();
    encoder.scaleVectors();
    if (encoder.parts.isEmpty()) {
      throw new IOException(
          "Every feature of --data is the same in all rows. Check --label and --ignore");
    }
    if (encoder.parts.size() > 1) {
      encoder.add(
          new VectorAssembler()
              .setInputCols(encoder.parts.toArray(String[]::new))
              .setOutputCol(ColumnNames.FEATURES));
    }
    return encoder;
  }

  /** The columns that the stages read. */
  List<Feature> features() {
    return features;
  }

  List<Transformer> stages() {
    return stages;
  }

  String outputColumn() {
    return parts.size() > 1 ? ColumnNames.FEATURES : parts.get(0);
  }

  /** The length of the vector. */
  public int width() {
    return width;
  }

  /** How many values each text column has. */
  public Map<String, Integer> categories() {
    return categories;
  }

  /** The columns that were left out, since they have one value. */
  public List<String> constantColumns() {
    return constant;
  }

  /**
   * Gives the columns {@code label} and {@code features}, from those of {@link
   * TrainingData#loadColumns}.
   */
  public Dataset<Row> encode(Dataset<Row> columns) {
    return transform(columns)
        .select(col(TrainingData.LABEL).as("label"), col(outputColumn()).as("features"));
  }

  public List<UnseenCategories> unseenIn(Dataset<Row> columns) {
    return UnseenCategories.count(stages, features, transform(columns));
  }

  private Dataset<Row> transform(Dataset<Row> columns) {
    Dataset<Row> result = columns;
    for (Transformer stage : stages) {
      result = stage.transform(result);
    }
    return result;
  }

  /** Lets the pipeline also take what Spark's CSV reader makes of the same file. */
  private void cleanColumns(List<OptionalDouble> ticks) {
    String missing = ValueParser.MISSING.stream().collect(Collectors.joining("', '", "('", "')"));
    select(
        IntStream.range(0, features.size())
            .mapToObj(
                i -> {
                  String column = ColumnNames.quoted(features.get(i).name());
                  String text = "lower(trim(cast(" + column + " AS string)))";
                  return switch (features.get(i).kind()) {
                        case NUMBER -> number(column, ticks.get(i));
                        case TEXT ->
                            "if("
                                + text
                                + " NOT IN "
                                + missing
                                + ", "
                                + text
                                + ", '"
                                + MISSING
                                + "')";
                        case VECTOR -> column;
                      }
                      + " AS "
                      + named("input", i);
                }));
  }

  /** Filling a column of ticks with its mean would make it constant, so it becomes 1 or 0. */
  private static String number(String column, OptionalDouble tick) {
    String value = "try_cast(" + column + " AS double)";
    return tick.isEmpty()
        ? value
        : "double(" + value + " <=> double('" + tick.getAsDouble() + "'))";
  }

  private void scaleNumbers() {
    int[] numbers = indicesOf(features, Feature.Kind.NUMBER);
    if (numbers.length > 0) {
      add(
          new Imputer()
              .setInputCols(named("input", numbers))
              .setOutputCols(named("filled", numbers))
              .fit(rows));
      add(
          new VectorAssembler()
              .setInputCols(named("filled", numbers))
              .setOutputCol(inner("numbers")));
      add(
          new StandardScaler()
              .setWithMean(form != Form.WITHOUT_INTERCEPT)
              .setInputCol(inner("numbers"))
              .setOutputCol(inner("scaled"))
              .fit(rows));
      parts.add(inner("scaled"));
      width += numbers.length;
    }
  }

  private void encodeText() {
    int[] texts = indicesOf(features, Feature.Kind.TEXT);
    if (texts.length == 0) {
      return;
    }
    // The most common category gets the last index, and an unseen one the index after it.
    StringIndexerModel indexer =
        new StringIndexer()
            .setStringOrderType("frequencyAsc")
            .setHandleInvalid("keep")
            .setInputCols(named("input", texts))
            .setOutputCols(named("index", texts))
            .fit(rows);
    add(indexer);
    Map<Integer, Integer> sizes = new TreeMap<>();
    for (int i = 0; i < texts.length; i++) {
      if (indexer.labelsArray()[i].length > 1) {
        sizes.put(texts[i], indexer.labelsArray()[i].length);
        categories.put(features.get(texts[i]).name(), indexer.labelsArray()[i].length);
      } else {
        constant.add(features.get(texts[i]).name());
      }
    }
    if (sizes.isEmpty()) {
      return;
    }
    int[] varying = sizes.keySet().stream().mapToInt(Integer::intValue).toArray();
    select(
        sizes.entrySet().stream()
            .map(
                size ->
                    "least("
                        + named("index", size.getKey())
                        + ", "
                        + (size.getValue() - 1)
                        + ") AS "
                        + named("category", size.getKey())));
    boolean dropsLast = form == Form.WITH_INTERCEPT;
    add(
        new OneHotEncoder()
            .setDropLast(dropsLast)
            .setInputCols(named("category", varying))
            .setOutputCols(named("onehot", varying))
            .fit(rows));
    parts.addAll(List.of(named("onehot", varying)));
    width += sizes.values().stream().mapToInt(size -> dropsLast ? size - 1 : size).sum();
  }

  /** Scales by the largest values, which keeps a sparse vector sparse. */
  private void scaleVectors() {
    for (int i : indicesOf(features, Feature.Kind.VECTOR)) {
      add(
          new MaxAbsScaler()
              .setInputCol(named("input", i))
              .setOutputCol(named("scaled", i))
              .fit(rows));
      parts.add(named("scaled", i));
      width += features.get(i).size();
    }
  }

  private void select(Stream<String> columns) {
    add(
        new SQLTransformer()
            .setStatement(
                Stream.concat(Stream.of("*"), columns)
                    .collect(Collectors.joining(", ", "SELECT ", " FROM __THIS__"))));
  }

  private void add(Transformer stage) {
    stages.add(stage);
    rows = stage.transform(rows);
  }

  static int[] indicesOf(List<Feature> features, Feature.Kind kind) {
    return IntStream.range(0, features.size())
        .filter(i -> features.get(i).kind() == kind)
        .toArray();
  }

  private static String named(String step, int feature) {
    return inner(step + "_" + feature);
  }

  private static String[] named(String step, int[] features) {
    return Arrays.stream(features).mapToObj(i -> named(step, i)).toArray(String[]::new);
  }
}
