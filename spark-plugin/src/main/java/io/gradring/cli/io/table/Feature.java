package io.gradring.cli.io.table;

import java.io.Serializable;
import java.util.List;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * A column that a model learns from.
 *
 * @param size the length of a vector, or 0 while that is not known; else 1
 */
public record Feature(String name, Kind kind, int size) implements Serializable {
  public enum Kind {
    NUMBER,
    TEXT,
    VECTOR
  }

  /** The one column of data whose rows are vectors already. */
  public static Feature vector(int size) {
    return new Feature("features", Kind.VECTOR, size);
  }

  /** Appends a column for each feature. */
  public static StructType addAll(StructType schema, List<Feature> features) {
    StructType all = schema;
    for (Feature feature : features) {
      all = all.add(feature.name(), feature.type());
    }
    return all;
  }

  public DataType type() {
    return switch (kind) {
      case NUMBER -> DataTypes.DoubleType;
      case TEXT -> DataTypes.StringType;
      case VECTOR -> SQLDataTypes.VectorType();
    };
  }
}
