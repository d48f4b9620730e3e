package io.gradring.ml.feature.column;

import java.util.function.IntSupplier;
import java.util.List;
import io.gradring.ml.rows.input.RowGroups;
import java.io.Serializable;

import java.util.function.DoubleToIntFunction;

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
  /** The position of the group's column. */
  int width() {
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
