package io.gradring.ml.feature;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.feature.stage.PlannedColumn;
import io.gradring.ml.rows.input.RowGroups;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** A run's table on the driver. It numbers the slots of all plans that read it. */
public final class RawTable {
  private final StructType schema;
  private final Map<String, PlannedColumn> used = new LinkedHashMap<>();
  private int slots;

  public RawTable(StructType schema) {
    this.schema = schema;
  }

  /** The columns that fill any of these slots. */
  public RawLayout layout(Set<Integer> read, RowGroups groups) {
    List<Integer> numbers = new ArrayList<>();
    List<Integer> texts = new ArrayList<>();
    List<Integer> vectors = new ArrayList<>();
    for (PlannedColumn column : used.values()) {
      (column.isVector() ? vectors : numbers).add(column.slot());
      texts.add(column.textSlot());
    }
    List.of(numbers, texts, vectors).forEach(kind -> kind.retainAll(read));
    return new RawLayout(numbers, texts, vectors, slots, groups);
  }

  /** The layout's columns, of a table with this schema. */
  public Dataset<Row> select(Dataset<?> table, RawLayout layout) {
    Map<Integer, Column> bySlot = new HashMap<>();
    used.forEach(
        (name, column) -> {
          Column values = functions.col(name);
          bySlot.put(column.slot(), column.isVector() ? values : values.cast("double"));
          bySlot.put(column.textSlot(), values.cast("string"));
        });
    return table.select(
        layout.groups().selection(layout.inOrder().stream().map(bySlot::get).toList()));
  }

  StructType schema() {
    return schema;
  }

  int newSlot() {
    return slots++;
  }

  PlannedColumn column(StructField field) {
    return used.computeIfAbsent(
        field.name(),
        name -> {
          DataType type = field.dataType();
          return new PlannedColumn(
              type,
              newSlot(),
              newSlot(),
              type instanceof NumericType ? Categories.of(field) : Categories.UNKNOWN,
              type.equals(SQLDataTypes.VectorType())
                  && AttributeGroup.fromStructField(field).size() >= 0);
        });
  }
}
