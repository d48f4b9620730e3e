package io.gradring.ml.feature;

import java.util.ArrayList;
import org.apache.spark.ml.attribute.AttributeGroup;
import io.gradring.ml.feature.column.Categories;
import org.apache.spark.sql.types.DataType;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.types.NumericType;
import io.gradring.ml.feature.stage.PlannedColumn;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.rows.input.RowGroups;
import org.apache.spark.ml.linalg.SQLDataTypes;
import java.util.Set;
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
    List<RawLayout.Source> numbers = new ArrayList<>();
    List<RawLayout.Source> texts = new ArrayList<>();
    List<RawLayout.Source> vectors = new ArrayList<>();
    used.forEach(
        (name, column) -> {
          if (read.contains(column.slot())) {
            (column.isVector() ? vectors : numbers).add(new RawLayout.Source(name, column.slot()));
          }
          if (read.contains(column.textSlot())) {
            texts.add(new RawLayout.Source(name, column.textSlot()));
          }
        });
    return new RawLayout(numbers, texts, vectors, slots, groups);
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
