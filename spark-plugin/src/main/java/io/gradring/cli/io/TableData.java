package io.gradring.cli.io;

import io.gradring.cli.io.table.Columns;
import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.Place;
import io.gradring.cli.io.table.TableScan;
import io.gradring.cli.io.table.ValueParser;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalDouble;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;

/** A table as training data. */
final class TableData implements TrainingData {
  /** Numeric labels by value, then text labels (which parse as NaN) by character code. */
  private static final Comparator<String> CLASS_ORDER =
      Comparator.comparingDouble(ValueParser::plain).thenComparing(Comparator.naturalOrder());

  private final TableScan train;
  private final List<String> classes;
  private @Nullable TableScan test;

  TableData(TableScan train) throws IOException {
    this.train = train;
    classes = train.statistics().classes().keySet().stream().sorted(CLASS_ORDER).toList();
    String path = train.table().files().path().toString();
    if (columns() == 0) {
      throw new IOException(path + " has labels, but no features. Check --format");
    }
    if (classes.size() == 1) {
      throw new IOException(
          "%s has only the label %s, and a classifier needs two. Check --label"
              .formatted(path, Place.quote(classes.get(0))));
    }
    refuseLabelsDifferingInCase(path);
  }

  /** "Yes" beside "yes" is a typo, but "A" beside "a" may be meant. */
  private void refuseLabelsDifferingInCase(String path) throws IOException {
    Map<String, String> spellings = new HashMap<>();
    for (String label : classes) {
      String other = spellings.put(label.toLowerCase(Locale.ROOT), label);
      if (other != null && label.length() > 1) {
        throw new IOException(
            "%s has the labels %s and %s".formatted(path, Place.quote(other), Place.quote(label))
                + ", which differ only in case. Spell them alike, or rename one");
      }
    }
  }

  TableScan training() {
    return train;
  }

  void testOn(TableScan scan) {
    test = scan;
  }

  String describe() {
    long dropped = train.statistics().dropped() + (test == null ? 0 : test.statistics().dropped());
    return train.describe(dropped);
  }

  @Override
  public int columns() {
    return features().stream().mapToInt(Feature::size).sum();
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
  public List<String> classSpellings() {
    return classes.stream().map(train.statistics().classes()::get).toList();
  }

  @Override
  public List<Feature> features() {
    return train.features();
  }

  @Override
  public boolean varies(int feature) {
    return features().get(feature).kind() != Feature.Kind.NUMBER
        || train.statistics().varies(feature);
  }

  @Override
  public OptionalDouble tick(int feature) {
    return train.statistics().tick(feature);
  }

  @Override
  public boolean hasTest() {
    return test != null;
  }

  @Override
  public Dataset<Row> load(SparkSession spark, Split split, int partitions) {
    return loadColumns(spark, split, partitions)
        .select(functions.col(Columns.LABEL).as("label"), functions.col("features"));
  }

  @Override
  public Dataset<Row> loadColumns(SparkSession spark, Split split, int partitions) {
    return split == Split.TRAIN
        ? train.frame(partitions, classes)
        : Objects.requireNonNull(test).frame(0, classes);
  }
}
