package io.gradring.ml.feature.stage;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Step;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.types.DataType;

/**
 * A raw or derived column, as the driver knows it while it plans.
 *
 * @param slot has its numbers or vectors
 * @param textSlot has a raw column's values as text; else {@link Step#NO_SLOT}
 * @param sized whether a vector's metadata gives its size
 */
public record PlannedColumn(
    DataType type, int slot, int textSlot, Categories categories, boolean sized) {
  public boolean isVector() {
    return type.equals(SQLDataTypes.VectorType());
  }
}
