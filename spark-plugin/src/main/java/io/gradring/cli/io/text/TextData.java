package io.gradring.cli.io.text;

import io.gradring.cli.io.LabelledDataFrames;
import io.gradring.cli.io.TrainingData;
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
public final class TextData implements TrainingData {
  /** Numeric labels by value, then text labels (which parse as NaN) by character code. */
  private static final Comparator<String> CLASS_ORDER =
      Comparator.comparingDouble(ValueParser::plain).thenComparing(Comparator.naturalOrder());

  private final TextFormat format;
  private final TextFiles train;
  private final @Nullable TextFiles test;
  private final List<FileStatistics> trainStatistics;
  private final List<FileStatistics> testStatistics;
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
    trainStatistics =
        FileStatistics.of(
            spark, train, format, new FileStatistics.RowConstraints(classifies, Set.of(), 0));
    classes =
        trainStatistics.stream()
            .flatMap(file -> Arrays.stream(file.labels()))
            .distinct()
            .sorted(CLASS_ORDER)
            .toList();
    columns = trainStatistics.stream().mapToInt(FileStatistics::columns).max().orElseThrow();
    if (columns == 0) {
      throw new IOException(train.path() + " has labels, but no features. Check --format");
    }
    if (classes.size() == 1) {
      throw new IOException(
          train.path()
              + " has only the label "
              + NumberedLine.quote(classes.get(0))
              + ", and a classifier needs two. Check --label");
    }
    refuseLabelsDifferingInCase();
    testStatistics =
        test == null
            ? List.of()
            : FileStatistics.of(
                spark,
                test,
                format,
                new FileStatistics.RowConstraints(classifies, Set.copyOf(classes), columns));
  }

  /** "Yes" beside "yes" is a typo, but "A" beside "a" may be meant. */
  private void refuseLabelsDifferingInCase() throws IOException {
    Map<String, String> spellings = new HashMap<>();
    for (String label : classes) {
      String other = spellings.put(label.toLowerCase(Locale.ROOT), label);
      if (other != null && label.length() > 1) {
        throw new IOException(
            train.path()
                + " has the labels "
                + NumberedLine.quote(other)
                + " and "
                + NumberedLine.quote(label)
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
    return trainStatistics.stream().mapToLong(FileStatistics::rows).sum();
  }

  @Override
  public boolean hasTest() {
    return test != null;
  }

  String describe() {
    long dropped =
        Stream.concat(trainStatistics.stream(), testStatistics.stream())
            .mapToLong(FileStatistics::dropped)
            .sum();
    return "Read "
        + rows()
        + " rows of "
        + columns
        + " features, as "
        + format.describe()
        + (dropped == 0 ? "" : ". Incomplete rows left out: " + dropped);
  }

  /**
   * Rows go to partitions round-robin, so that how they are split into files does not change the
   * model.
   */
  @Override
  public Dataset<Row> load(SparkSession spark, Split split, int partitions) {
    TextFiles files = split == Split.TRAIN ? train : Objects.requireNonNull(test);
    List<FileStatistics> statistics = split == Split.TRAIN ? trainStatistics : testStatistics;
    long[] starts = new long[statistics.size() + 1];
    Arrays.setAll(starts, i -> i == 0 ? 0 : starts[i - 1] + statistics.get(i - 1).rows());
    IndexedRowReader rows =
        new IndexedRowReader(
            files,
            format,
            columns,
            IntStream.range(0, classes.size())
                .boxed()
                .collect(Collectors.toMap(classes::get, i -> i)));
    return LabelledDataFrames.frame(
        spark,
        files
            .numbers(spark)
            .flatMapToPair(part -> rows.read(part, starts[part], starts[part + 1]))
            .repartitionAndSortWithinPartitions(new HashPartitioner(partitions))
            .map(row -> RowFactory.create(row._2()._1(), row._2()._2())));
  }
}
