package io.gradring.ml.feature.column;

import java.util.ArrayList;
import org.apache.spark.sql.Column;
import java.util.List;
import io.gradring.ml.rows.input.RowGroups;
import java.io.Serializable;
import org.apache.spark.sql.functions;

/**
 * The columns that a run reads from its table.
 *
 * @param slots how many its plans use, for raw and for derived columns
 * @param groups divides the rows into folds
 */
public record RawLayout(
    List<Source> numbers, List<Source> texts, List<Source> vectors, int slots, RowGroups groups)
    implements Serializable {
  public record Source(String name, int slot) implements Serializable {}

  /** The numbers, the texts, the vectors and the group. */
  Column[] columns() {
    List<Column> columns = new ArrayList<>();
    numbers.forEach(source -> columns.add(functions.col(source.name).cast("double")));
    texts.forEach(source -> columns.add(functions.col(source.name).cast("string")));
    vectors.forEach(source -> columns.add(functions.col(source.name)));
    String group = groups.column();
    columns.add(group == null ? functions.lit(0.0) : functions.col(group).cast("double"));
    if (groups.scored()) {
      // Folds follow the order of rows, which a shuffle of fewer columns would change.
      columns.add(functions.col("*"));
    }
    return columns.toArray(Column[]::new);
  }
}
