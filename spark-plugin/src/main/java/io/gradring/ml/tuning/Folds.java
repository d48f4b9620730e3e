package io.gradring.ml.tuning;

import io.gradring.ml.feature.Frames;
import io.gradring.ml.rows.input.RowGroups;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.mllib.util.MLUtils;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.plans.logical.Sample;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** The ways in which a tuner divides its rows: for one run, and as data frames for other stages. */
public final class Folds {
  record Split(Dataset<Row> training, Dataset<Row> validation) {}

  private final Supplier<Dataset<?>> rows;
  private final Function<@Nullable String, RowGroups> groups;
  private final int count;
  private final IntFunction<Split> splits;

  private Folds(
      Supplier<Dataset<?>> rows,
      Function<@Nullable String, RowGroups> groups,
      int count,
      IntFunction<Split> splits) {
    this.rows = rows;
    this.groups = groups;
    this.count = count;
    this.splits = splits;
  }

  /** The folds that MLlib's {@code CrossValidator} draws from the seed. */
  public static Folds drawn(Dataset<?> data, int count, long seed) {
    return new Folds(
        () -> data,
        weight -> RowGroups.drawn(count, seed, weight),
        count,
        fold -> {
          var split =
              MLUtils.kFold(data.toDF().rdd(), count, seed, ClassTag.<Row>apply(Row.class))[fold];
          SparkSession session = data.sparkSession();
          return new Split(
              session.createDataFrame(split._1(), data.schema()),
              session.createDataFrame(split._2(), data.schema()));
        });
  }

  /**
   * The column numbers so many {@code groups} from 0, of which the first {@code count} validate.
   */
  public static Folds ofColumn(Dataset<?> data, String column, int groups, int count) {
    Column number = functions.col(column);
    return new Folds(
        () -> data,
        weight -> RowGroups.ofColumn(groups, column, weight),
        count,
        fold -> {
          Column inFold =
              functions
                  .when(number.between(0, groups - 1), number.equalTo(fold))
                  .otherwise(
                      functions.raise_error(
                          functions.lit(
                              "Cannot make folds: a number in the column '%s' is not from 0 to %d"
                                  .formatted(column, groups - 1))));
          return new Split(
              data.toDF().filter(functions.not(inFold)).drop(column),
              data.toDF().filter(inFold).drop(column));
        });
  }

  /** The split that MLlib's {@code TrainValidationSplit} draws from the seed. */
  public static Folds split(Dataset<?> data, double trainRatio, long seed) {
    Dataset<Row>[] parts = data.toDF().randomSplit(new double[] {trainRatio, 1 - trainRatio}, seed);
    // Each part samples the same sorted rows, with the numbers that rand gives for the seed.
    Sample training = (Sample) parts[0].queryExecution().analyzed();
    String column = Identifiable.randomUID("fold");
    return new Folds(
        () ->
            Frames.of(parts[0], training.child())
                .withColumn(column, functions.rand(seed).lt(training.upperBound()).cast("int")),
        weight -> RowGroups.ofColumn(2, column, weight),
        1,
        fold -> new Split(parts[0], parts[1]));
  }

  /** One fold, with these rows on each side. */
  public static Folds of(Dataset<Row> training, Dataset<Row> validation) {
    String column = Identifiable.randomUID("fold");
    return new Folds(
        () ->
            training
                .withColumn(column, functions.lit(1))
                .union(validation.withColumn(column, functions.lit(0))),
        weight -> RowGroups.ofColumn(2, column, weight),
        1,
        fold -> new Split(training, validation));
  }

  int count() {
    return count;
  }

  /** All rows, with what {@link #groups} needs to tell them apart. */
  Dataset<?> rows() {
    return rows.get();
  }

  RowGroups groups(@Nullable String scoreWeight) {
    return groups.apply(scoreWeight);
  }

  Split split(int fold) {
    return splits.apply(fold);
  }
}
