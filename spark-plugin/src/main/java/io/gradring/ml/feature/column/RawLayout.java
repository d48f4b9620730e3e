package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.RowGroups;
import java.io.Serializable;
import java.util.List;
import java.util.function.DoubleToIntFunction;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;

/**
 * The slots of the columns that are read from a table: doubles, strings and vectors, in that order.
 * A double with each row's group follows them.
 *
 * @param slots how many are in use, for raw and for derived columns
 * @param groups divides the rows into folds
 */
public record RawLayout(
    List<Integer> numbers, List<Integer> texts, List<Integer> vectors, int slots, RowGroups groups)
    implements Serializable {
  /** With no folds, and a slot for each of these types: doubles, strings and vectors. */
  public static RawLayout of(List<@Nullable DataType> types) {
    Function<DataType, List<Integer>> slotsOf =
        type ->
            IntStream.range(0, types.size())
                .filter(slot -> type.equals(types.get(slot)))
                .boxed()
                .toList();
    return new RawLayout(
        slotsOf.apply(DataTypes.DoubleType),
        slotsOf.apply(DataTypes.StringType),
        slotsOf.apply(SQLDataTypes.VectorType()),
        types.size(),
        RowGroups.ONE);
  }

  /** The slot of each column but the group's. */
  public List<Integer> inOrder() {
    return Stream.of(numbers, texts, vectors).flatMap(List::stream).toList();
  }

  /** The position of the group's column. */
  public int width() {
    return numbers.size() + texts.size() + vectors.size();
  }

  /** From the value in a row's group column to its fold, or to -1. It takes the rows in order. */
  DoubleToIntFunction folds(int partition) {
    if (groups.areDrawn()) {
      IntSupplier draws = groups.draws(partition);
      return ignored -> draws.getAsInt();
    }
    return number -> number >= 0 && number < groups.count() ? (int) number : -1;
  }
}
