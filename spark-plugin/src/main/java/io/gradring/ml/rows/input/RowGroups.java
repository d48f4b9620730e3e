package io.gradring.ml.rows.input;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntSupplier;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.functions;
import org.apache.spark.util.random.XORShiftRandom;
import org.jspecify.annotations.Nullable;

/**
 * How rows are kept apart, so that a fit can train on some groups and be scored on another.
 *
 * @param column has each row's group, from 0
 * @param seed without a column, draws the folds that MLlib's {@code kFold} draws from it
 * @param scored whether an evaluator reads the rows. It also counts those that weigh nothing in
 *     training, so each group has a twin for them, {@code count} further on
 * @param scoreWeight the evaluator's weight column
 */
public record RowGroups(
    int count, @Nullable String column, long seed, boolean scored, @Nullable String scoreWeight)
    implements Serializable {
  public static final RowGroups ONE = new RowGroups(1, null, 0, false, null);

  /** Group 0 trains, and group 1 has the rows where the column is true. */
  public static RowGroups ofValidation(String column) {
    return new RowGroups(2, column, 0, false, null);
  }

  public static RowGroups ofColumn(int count, String column, @Nullable String scoreWeight) {
    return new RowGroups(count, column, 0, true, scoreWeight);
  }

  public static RowGroups drawn(int count, long seed, @Nullable String scoreWeight) {
    return new RowGroups(count, null, seed, true, scoreWeight);
  }

  /** Whether a fit with no folds trains on the group. */
  public boolean trains(int group) {
    return scored ? group < count : group == 0;
  }

  /** Whether these are {@link #ofValidation}. */
  public boolean setsRowsAside() {
    return !scored && count > 1;
  }

  public boolean areDrawn() {
    return column == null && count > 1;
  }

  /** How many groups are stored, with the twins for rows of weight 0. */
  public int stored() {
    return scored ? 2 * count : count;
  }

  /** What to select of a table: these values, and then each row's group as a double. */
  public Column[] selection(List<Column> values) {
    List<Column> columns = new ArrayList<>(values);
    columns.add(column == null ? functions.lit(0.0) : functions.col(column).cast("double"));
    if (scored) {
      // Folds follow the order of rows, which a shuffle of fewer columns would change.
      columns.add(functions.col("*"));
    }
    return columns.toArray(Column[]::new);
  }

  /** Gives the group of each row of a partition in turn. */
  public IntSupplier draws(int partition) {
    Random seeds = new Random(seed);
    for (int earlier = 0; earlier < partition; earlier++) {
      seeds.nextLong();
    }
    XORShiftRandom random = new XORShiftRandom(seeds.nextLong());
    return () -> {
      double drawn = random.nextDouble();
      int group = 0;
      // MLlib's bounds are floats.
      while (drawn >= (double) ((float) (group + 1) / (float) count)) {
        group++;
      }
      return group;
    };
  }
}
