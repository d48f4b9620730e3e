package io.gradring.cli;

import java.io.IOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** CSV or LIBSVM files, which executors read twice: to check them, and then for their rows. */
final class TextData implements TrainingData {
  /** Numbers by value, then text by character code: NaN sorts last. */
  private static final Comparator<String> CLASS_ORDER =
      Comparator.comparingDouble(Values::plain).thenComparing(Comparator.naturalOrder());

  private final TextFormat format;
  private final TextFiles train;
  private final @Nullable TextFiles test;
  private final List<Survey> trainSurveys;
  private final List<Survey> testSurveys;
  private final List<String> classes;
  private final int columns;

  TextData(
      SparkSession spark,
      TextFormat format,
      TextFiles train,
      @Nullable TextFiles test,
      boolean classifies)
      throws IOException {
    this.format = format;
    this.train = train;
    this.test = test;
    trainSurveys = Survey.of(spark, train, format, new Survey.Expected(classifies, Set.of(), 0));
    classes =
        trainSurveys.stream()
            .flatMap(survey -> Arrays.stream(survey.labels()))
            .distinct()
            .sorted(CLASS_ORDER)
            .toList();
    columns = trainSurveys.stream().mapToInt(Survey::columns).max().orElseThrow();
    if (columns == 0) {
      throw new IOException(train.path() + " has labels, but no features. Check --format");
    }
    if (classes.size() == 1) {
      throw new IOException(
          train.path()
              + " has only the label "
              + Line.quote(classes.get(0))
              + ", and a classifier needs two. Check --label");
    }
    refuseTwins();
    testSurveys =
        test == null
            ? List.of()
            : Survey.of(
                spark, test, format, new Survey.Expected(classifies, Set.copyOf(classes), columns));
  }

  /** "Yes" beside "yes" is a slip, but "A" beside "a" may be meant. */
  private void refuseTwins() throws IOException {
    Map<String, String> spellings = new HashMap<>();
    for (String label : classes) {
      String twin = spellings.put(label.toLowerCase(Locale.ROOT), label);
      if (twin != null && label.length() > 1) {
        throw new IOException(
            train.path()
                + " has the labels "
                + Line.quote(twin)
                + " and "
                + Line.quote(label)
                + ", which differ only in case. Spell them alike, or rename one");
      }
    }
  }

  @Override
  public int columns() {
    return columns;
  }

  @Override
  public int classes() {
    return classes.size();
  }

  @Override
  public List<String> classNames() {
    return classes;
  }

  @Override
  public long rows() {
    return trainSurveys.stream().mapToLong(Survey::rows).sum();
  }

  @Override
  public boolean hasTest() {
    return test != null;
  }

  String describe() {
    long dropped =
        Stream.concat(trainSurveys.stream(), testSurveys.stream()).mapToLong(Survey::dropped).sum();
    return "Read "
        + rows()
        + " rows of "
        + columns
        + " features, as "
        + format.describe()
        + (dropped == 0 ? "" : ". Incomplete rows left out: " + dropped);
  }

  /** Rows are dealt in turn, so that how they are cut into files does not change the model. */
  @Override
  public Dataset<Row> load(SparkSession spark, Split split, int partitions) {
    TextFiles files = split == Split.TRAIN ? train : Objects.requireNonNull(test);
    List<Survey> surveys = split == Split.TRAIN ? trainSurveys : testSurveys;
    long[] starts = new long[surveys.size() + 1];
    Arrays.setAll(starts, i -> i == 0 ? 0 : starts[i - 1] + surveys.get(i - 1).rows());
    NumberedRows rows =
        new NumberedRows(
            files,
            format,
            columns,
            IntStream.range(0, classes.size())
                .boxed()
                .collect(Collectors.toMap(classes::get, i -> i)));
    return Labelled.frame(
        spark,
        files
            .numbers(spark)
            .flatMapToPair(part -> rows.read(part, starts[part], starts[part + 1]))
            .repartitionAndSortWithinPartitions(new HashPartitioner(partitions))
            .map(row -> RowFactory.create(row._2()._1(), row._2()._2())));
  }
}
