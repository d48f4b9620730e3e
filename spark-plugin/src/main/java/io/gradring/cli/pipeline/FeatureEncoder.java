package io.gradring.cli.pipeline;

import static io.gradring.cli.pipeline.ColumnNames.inner;
import static org.apache.spark.sql.functions.col;

import io.gradring.cli.io.TrainingData;
import io.gradring.cli.io.table.Columns;
import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.ValueParser;
import io.gradring.ml.feature.FusedTransform;
import io.gradring.ml.pipeline.PipelineFit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.Bucketizer;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.MaxAbsScaler;
import org.apache.spark.ml.feature.OneHotEncoderModel;
import org.apache.spark.ml.feature.SQLTransformer;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;

/** Fits the stages that turn a table's columns into one vector of scaled numbers. */
public final class FeatureEncoder {

  /** Spark's time to plan each stage grows faster than the number of columns. */
  private static final int MAX_COLUMNS = 1000;

  /** Trees give every number as many bins as the largest index needs. These fit a byte. */
  private static final int MAX_INDEXED_CATEGORIES = 256;

  /** What the model needs of its features. */
  public enum Form {
    /** The intercept stands for the mean of each number, and for the most common category. */
    WITH_INTERCEPT,
    WITHOUT_INTERCEPT,
    /** The model measures distances, so all categories should be equally far apart. */
    DISTANCES,
    /** The model divides a column's categories in two, and so takes their index. */
    SPLITS
  }

  private final List<Feature> features;
  private final List<OptionalDouble> ticks;
  private final Form form;
  private final List<Transformer> stages = new ArrayList<>();

  /** The columns that make up the result. */
  private final List<String> parts = new ArrayList<>();

  private final List<String> constant = new ArrayList<>();
  private final Map<String, Integer> categories = new LinkedHashMap<>();
  private int width;

  private FeatureEncoder(List<Feature> features, List<OptionalDouble> ticks, Form form) {
    this.features = features;
    this.form = form;
    this.ticks = ticks;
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

  /** A {@code checkpointed} model needs the same bits each time, on any number of workers. */
  public static FeatureEncoder fit(
      TrainingData data, Dataset<Row> rows, Form form, boolean checkpointed) throws IOException {
    List<Feature> all = data.features();
    List<Integer> varying = IntStream.range(0, all.size()).filter(data::varies).boxed().toList();
    FeatureEncoder encoder =
        new FeatureEncoder(
            varying.stream().map(all::get).toList(),
            varying.stream().map(data::tick).toList(),
            form);
    IntStream.range(0, all.size())
        .filter(i -> !data.varies(i))
        .forEach(i -> encoder.constant.add(all.get(i).name()));
    List<PipelineStage> stages = encoder.stagesToFit();
    Dataset<Row> inputs = encoder.inputs(rows);
    encoder.stages.addAll(
        checkpointed
            ? List.of(
                new Pipeline()
                    .setStages(stages.toArray(PipelineStage[]::new))
                    .fit(inputs.coalesce(1))
                    .stages())
            : PipelineFit.fit(stages, inputs));
    encoder.collectParts();
    if (encoder.parts.isEmpty()) {
      throw new IOException(
          "Every feature of --data is the same in all rows. Check --label and --ignore");
    }
    if (encoder.assembles()) {
      encoder.stages.add(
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

  /** From a table's columns, as Spark's readers give them, to the vector. */
  List<Transformer> stages() {
    return Stream.concat(Stream.of(cleaning()), stages.stream()).toList();
  }

  String outputColumn() {
    return assembles() ? ColumnNames.FEATURES : parts.get(0);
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
        .select(col(Columns.LABEL).as("label"), col(outputColumn()).as("features"));
  }

  public List<UnseenCategories> unseenIn(Dataset<Row> columns) {
    return UnseenCategories.count(stages, features, transform(columns));
  }

  private boolean assembles() {
    return parts.size() > 1 || form == Form.SPLITS;
  }

  private Dataset<Row> transform(Dataset<Row> columns) {
    return FusedTransform.of(stages, inputs(columns));
  }

  /** What {@link #cleaning} gives, for rows that were cleaned as they were read. */
  private Dataset<Row> inputs(Dataset<Row> columns) {
    List<Column> inputs = new ArrayList<>(List.of(col(Columns.LABEL)));
    for (int i = 0; i < features.size(); i++) {
      String column = ColumnNames.quoted(features.get(i).name());
      inputs.add(
          (ticks.get(i).isEmpty() ? col(column) : functions.expr(number(column, ticks.get(i))))
              .as(named("input", i)));
    }
    return columns.select(inputs.toArray(Column[]::new));
  }

  /** Lets the pipeline also take what Spark's CSV reader makes of the same file. */
  private Transformer cleaning() {
    String missing = ValueParser.MISSING.stream().collect(Collectors.joining("', '", "('", "')"));
    return new SQLTransformer()
        .setStatement(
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
                                    + Columns.MISSING
                                    + "')";
                            case VECTOR -> column;
                          }
                          + " AS "
                          + named("input", i);
                    })
                .collect(Collectors.joining(", ", "SELECT *, ", " FROM __THIS__")));
  }

  /** Filling a column of ticks with its mean would make it constant, so it becomes 1 or 0. */
  private static String number(String column, OptionalDouble tick) {
    String value = "try_cast(" + column + " AS double)";
    return tick.isEmpty()
        ? value
        : "double(" + value + " <=> double('" + tick.getAsDouble() + "'))";
  }

  private List<PipelineStage> stagesToFit() {
    List<PipelineStage> unfitted = new ArrayList<>();
    int[] numbers = indicesOf(features, Feature.Kind.NUMBER);
    if (numbers.length > 0) {
      unfitted.add(
          new Imputer()
              .setInputCols(named("input", numbers))
              .setOutputCols(named("filled", numbers)));
      unfitted.add(
          new VectorAssembler()
              .setInputCols(named("filled", numbers))
              .setOutputCol(inner("numbers")));
      unfitted.add(
          new StandardScaler()
              .setWithMean(form == Form.WITH_INTERCEPT || form == Form.DISTANCES)
              .setInputCol(inner("numbers"))
              .setOutputCol(inner("scaled")));
    }
    int[] texts = indicesOf(features, Feature.Kind.TEXT);
    if (texts.length > 0) {
      // The most common category gets the last index, and an unseen one the index after it.
      unfitted.add(
          new StringIndexer()
              .setStringOrderType("frequencyAsc")
              .setHandleInvalid("keep")
              .setInputCols(named("input", texts))
              .setOutputCols(named("index", texts)));
    }
    for (int i : indicesOf(features, Feature.Kind.VECTOR)) {
      // Scaling by the largest values keeps a sparse vector sparse.
      unfitted.add(
          new MaxAbsScaler().setInputCol(named("input", i)).setOutputCol(named("scaled", i)));
    }
    return unfitted;
  }

  private void collectParts() {
    width = indicesOf(features, Feature.Kind.NUMBER).length;
    if (width > 0) {
      parts.add(inner("scaled"));
    }
    stages.stream()
        .filter(StringIndexerModel.class::isInstance)
        .findFirst()
        .ifPresent(indexer -> encodeText(((StringIndexerModel) indexer).labelsArray()));
    for (int i : indicesOf(features, Feature.Kind.VECTOR)) {
      parts.add(named("scaled", i));
      width += features.get(i).size();
    }
  }

  private void encodeText(String[][] labels) {
    int[] texts = indicesOf(features, Feature.Kind.TEXT);
    for (int i = 0; i < texts.length; i++) {
      if (labels[i].length > 1) {
        categories.put(features.get(texts[i]).name(), labels[i].length);
      } else {
        constant.add(features.get(texts[i]).name());
      }
    }
    int[] varying =
        Arrays.stream(texts).filter(i -> categories.containsKey(features.get(i).name())).toArray();
    int[] sizes = categories.values().stream().mapToInt(Integer::intValue).toArray();
    if (sizes.length == 0) {
      return;
    }
    // The last bucket includes its upper bound, which is the index of an unseen category.
    stages.add(
        new Bucketizer()
            .setSplitsArray(
                Arrays.stream(sizes)
                    .mapToObj(size -> IntStream.rangeClosed(0, size).asDoubleStream().toArray())
                    .toArray(double[][]::new))
            .setInputCols(named("index", varying))
            .setOutputCols(named("category", varying)));
    IntPredicate indexed = i -> form == Form.SPLITS && categoriesOf(i) <= MAX_INDEXED_CATEGORIES;
    for (int i : Arrays.stream(varying).filter(indexed).toArray()) {
      parts.add(named("category", i));
      width++;
    }
    encodeOneHot(Arrays.stream(varying).filter(indexed.negate()).toArray());
  }

  private int categoriesOf(int feature) {
    return categories.getOrDefault(features.get(feature).name(), 1);
  }

  private void encodeOneHot(int[] texts) {
    if (texts.length == 0) {
      return;
    }
    int[] sizes = Arrays.stream(texts).map(this::categoriesOf).toArray();
    boolean dropsLast = form == Form.WITH_INTERCEPT;
    stages.add(
        new OneHotEncoderModel(Identifiable.randomUID("oneHotEncoder"), sizes)
            .setDropLast(dropsLast)
            .setInputCols(named("category", texts))
            .setOutputCols(named("onehot", texts)));
    parts.addAll(List.of(named("onehot", texts)));
    width += Arrays.stream(sizes).sum() - (dropsLast ? sizes.length : 0);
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
